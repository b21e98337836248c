#include "core/ir/passes.h"
#include "core/ir/printer.h"
#include "core/ir/torchscript/parser.h"
#include "core/support/error.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/use_run.h"

namespace fusescope::fuzz {
namespace {

std::string lastGraphOf(const ir::Program& program) {
    const ir::Graph graph(program, program.passes[ir::lastPass(program, ir::topPlan)].graph);
    return ir::printGraph(graph, {.sources = false});
}

} // namespace

/// IR text or a log.
void tryInput(std::string_view input) {
    ir::looksLikeIrText(input);
    run::Run run{.device = run::Device::Imported, .outcome = run::Outcome::Completed};
    try {
        run.program = ir::parseText(std::string(input)).program;
    } catch (const UserError&) {
        return;
    }
    useRun(run);
    const std::string printed = lastGraphOf(run.program);
    require(lastGraphOf(ir::parseText(printed).program) == printed, "this reads back as itself:\n" + printed);
}

} // namespace fusescope::fuzz
