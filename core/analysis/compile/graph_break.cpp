#include "core/analysis/compile/rules.h"
#include "core/ir/compile/causes.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>

namespace fusescope::analysis::rules {
namespace {

/// Dynamo meets one break again in each function that it is inside of, and in each recompilation.
using SameBreak = std::vector<const ir::GraphBreak*>;

std::string effectOf(const ir::Program& program, const SameBreak& breaks) {
    std::set<int> frames;
    for (const ir::GraphBreak* broken : breaks) {
        const ir::Plan& plan = program.plans[broken->plan];
        if (plan.error == ir::frameSkipped)
            return concat("Dynamo cannot resume inside a loop or a try block, so all of ", plan.name,
                          " runs as Python, and each function that it calls is compiled on its own.");
        for (const ir::PlanId side : {broken->plan, broken->resumed})
            if (side != 0 && program.plans[side].kind == ir::PlanKind::Frame)
                frames.insert(program.plans[side].frame);
    }
    return frames.size() < 2 ? "That line runs as Python, outside every graph."
                             : concat("It makes ", frames.size(),
                                      " graphs where there could be one. Python runs between them, and "
                                      "nothing fuses across it.");
}

Finding describeBreak(const Evidence& evidence, ir::LocationId line, const SameBreak& breaks) {
    const ir::Program& program = evidence.program;
    const ir::GraphBreak& first = *breaks.front();
    const ir::Cause cause = ir::causeOf(first);
    const std::string place = ir::locationLabel(program, line);
    const std::string_view code = ir::sourceLine(program, line);
    Finding finding{
        .code = "graph-break",
        .title = concat("A graph break in ",
                        line != 0 ? program.locations[line].function : program.plans[first.plan].name),
        .message =
            concat(place.empty() ? "" : "At " + place, code.empty() ? "" : concat(", `", code, '`'),
                   place.empty() ? "" : ": ", cause.words, ' ',
                   cause.name.empty() && !first.kind.empty() ? concat("It says: ", first.kind, ". ") : "",
                   effectOf(program, breaks)),
        .advice = std::string(cause.remedy),
        .source = place,
        .plan = first.plan,
        .call = program.plans[first.plan].call,
    };
    for (const ir::GraphBreak* broken : breaks)
        if (const ir::NodeId end = ir::endOfPlan(program, broken->plan); end != 0 && finding.nodes.empty())
            finding.nodes.push_back(end);
    return finding;
}

/// An optimizer's step breaks on purpose as it begins and ends, and all of its work is in one graph.
bool isOptimizersOwn(const ir::Program& program, ir::LocationId line) {
    return line != 0 &&
           program.sources[program.locations[line].source].path.ends_with("torch/optim/optimizer.py");
}

} // namespace

void graphBreak(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    std::vector<std::pair<ir::LocationId, SameBreak>> places;
    std::map<std::pair<ir::SourceId, int>, std::size_t> positions;
    for (const ir::GraphBreak& broken : program.breaks) {
        const ir::LocationId line = ir::userFrameAt(program, broken.location);
        const auto key = line == 0 ? std::pair(0, broken.plan)
                                   : std::pair(program.locations[line].source, program.locations[line].line);
        if (positions.try_emplace(key, places.size()).second)
            places.push_back({line, {}});
        places[positions[key]].second.push_back(&broken);
    }
    for (const auto& [line, breaks] : places)
        if (!isOptimizersOwn(program, line))
            findings.push_back(describeBreak(evidence, line, breaks));
}

} // namespace fusescope::analysis::rules
