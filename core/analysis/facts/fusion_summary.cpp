#include "core/analysis/facts/fusion_summary.h"

#include "core/analysis/sums/cache.h"
#include "core/analysis/sums/scope.h"
#include "core/ir/passes.h"
#include "core/ir/torchscript/kernel_faults.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace fusescope::analysis {

std::vector<std::int64_t> countRuns(const run::Run& run, const Scope& scope) {
    std::vector<std::int64_t> runs(run.program.nodes.size() + 1);
    for (const Sums::Row& row : sumsOver(run, scope).rows)
        runs[row.node] += row.kind == run::EventKind::Node ? row.count : 0;
    // Inductor's plans have no branches, and a CUDA graph does not mark their nodes one by one.
    const ir::Program& program = run.program;
    for (const ir::Pass& pass : program.passes) {
        const ir::Snapshot& graph = program.graphs[pass.graph];
        if (run.isCompiled() && pass.stage == ir::Stage::Optimized)
            for (const ir::VersionId version : graph)
                runs[program.versions[version].id] = runs[program.versions[graph.front()].id];
    }
    return runs;
}

std::string formatAverage(double runs) {
    return runs >= 10 ? formatCount(std::llround(runs)) : concat(std::setprecision(2), runs);
}

std::string kernelFault(const ir::Program& program, ir::GroupId group) {
    if (program.groups[group].error.starts_with(ir::fault::notGenerated))
        return program.groups[group].error;
    const auto build = std::ranges::find(program.builds, group, &ir::KernelBuild::group);
    if (build == program.builds.end() || !build->error.starts_with(ir::fault::notCompiled))
        return {};
    const std::string_view first = split(build->error, '\n').front();
    const std::size_t cause = first.find("error: ");
    return concat("NVRTC refuses its source: ", cause == first.npos ? first : first.substr(cause + 7));
}

} // namespace fusescope::analysis
