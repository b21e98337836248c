#include "core/analysis/fusion_summary.h"

#include "core/analysis/scope.h"
#include "core/ir/kernel_faults.h"
#include "core/ir/passes.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace fusescope::analysis {

std::vector<std::int64_t> countRuns(const profiler::Run& run, const Scope& scope) {
    std::vector<std::int64_t> runs(run.program.nodes.size() + 1);
    for (const profiler::Event& event : run.trace.events)
        if (event.kind == profiler::EventKind::Node && scope.holds(event))
            ++runs[event.node];
    return runs;
}

UnfusedOps unfusedOps(const profiler::Run& run) {
    UnfusedOps ops;
    if (run.program.refusals.empty())
        return ops;
    const std::vector<std::int64_t> runs = countRuns(run, {});
    for (const ir::Refusal& refusal : run.program.refusals) {
        ++(runs[refusal.node] > 0 ? ops.ran : ops.neverRan);
        if (runs[refusal.node] > 0)
            ops.byReason[refusal.reason].push_back(refusal.node);
    }
    return ops;
}

Table<double> groupRunsPerCall(const profiler::Run& run) {
    const Scope steady = steadyCalls(run.trace);
    const std::vector<std::int64_t> runs = countRuns(run, steady);
    Table<double> perCall;
    for (const ir::Group& group : run.program.groups)
        perCall.add(static_cast<double>(runs[group.node]) /
                    static_cast<double>(std::max<std::size_t>(steady.calls.size(), 1)));
    return perCall;
}

std::string formatAverage(double runs) {
    return runs >= 10 ? formatCount(std::llround(runs)) : concat(std::setprecision(2), runs);
}

std::string_view directionOf(const ir::Program& program, const ir::Group& group) {
    if (std::ranges::count(program.plans, ir::PlanKind::Backward, &ir::Plan::kind) == 0)
        return {};
    return ir::enclosingPlan(program, group.plan, ir::PlanKind::Backward) != 0 ? "backward" : "forward";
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
