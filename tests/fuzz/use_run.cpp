#include "tests/fuzz/use_run.h"

#include "core/analysis/facts/node_costs.h"
#include "core/analysis/facts/traffic.h"
#include "core/analysis/findings.h"
#include "core/analysis/memory/memory_chart.h"
#include "core/analysis/names/kernels.h"
#include "core/analysis/sums/cache.h"
#include "core/ir/diff.h"
#include "core/ir/lineage.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "reports/data/export.h"
#include "tests/fuzz/target.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace fusescope::fuzz {
namespace {

namespace fs = std::filesystem;

struct ScratchFile {
    ~ScratchFile() {
        std::error_code ignored;
        fs::remove(path, ignored);
    }
    fs::path path = fs::temp_directory_path() / concat("fusescope-fuzz-", ::getpid());
};

void useGraphs(const ir::Program& program) {
    ir::GraphId previous = 0;
    for (const ir::Pass& pass : program.passes) {
        ir::diff(program, previous, pass.graph);
        ir::diffLines(ir::Graph(program, previous), ir::Graph(program, pass.graph));
        previous = pass.graph;
    }
    const ir::Lineage lineage(program);
    const ir::Graph last(program, previous);
    // A user clicks some nodes, and each click is linear in the program's size.
    const ir::NodeId step = program.nodes.size() / 16 + 1;
    for (ir::NodeId node = 1; node <= program.nodes.size(); node += step) {
        lineage.history(node);
        lineage.related(node);
        lineage.counterparts(node, last);
        ir::sourceLine(program, ir::userFrame(program, node));
        ir::modulePath(program, ir::moduleOf(program, node));
    }
    for (const std::string& type : program.types)
        ir::shortType(type);
    const ir::ValueTypes types(program);
    for (ir::GroupId group = 1; group <= program.groups.size(); ++group)
        analysis::groupTraffic(program, types, group);
}

void useTrace(const run::Run& run) {
    const run::Trace& trace = run.trace;
    for (const analysis::Scope& scope : {analysis::Scope{}, analysis::steadyCalls(trace)})
        analysis::nodeCosts(run, scope);
    analysis::usualStepOf(run);
    for (const run::Event& event : trace.events) {
        if (event.kind != run::EventKind::Kernel)
            continue;
        analysis::shortKernelName(trace.names[event.name]);
        analysis::tensorCoreUse(trace.names[event.name]);
        if (const run::Gpu* gpu = analysis::gpuOf(trace, event); gpu && event.launch != 0)
            analysis::estimateOccupancy(trace.launches[event.launch], *gpu);
    }
}

} // namespace

const fs::path& scratchFile(std::string_view bytes) {
    static const ScratchFile file;
    // Some file systems wait for the disk when a file that was emptied is closed.
    fs::remove(file.path);
    std::ofstream out(file.path, std::ios::binary);
    require(out.write(bytes.data(), std::ssize(bytes)).flush().good(), "the scratch file was written");
    return file.path;
}

void useRun(const run::Run& run) {
    sessions::validate(run);
    analysis::findingsOf(run);
    useGraphs(run.program);
    useTrace(run);
    for (const int device : analysis::memoryDevicesOf(run))
        for (const analysis::StackedBy by : {analysis::StackedBy::Kind, analysis::StackedBy::Line})
            require(!analysis::MemoryChart(run, device, analysis::memoryPeriodsOf(run).back(), by, 50)
                         .columns.empty(),
                    "a chart of memory has a column");
    std::ostringstream exports;
    reports::exportChromeTrace(run, exports);
    reports::exportCsv({{run}}, exports);
}

} // namespace fusescope::fuzz
