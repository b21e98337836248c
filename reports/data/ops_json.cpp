#include "reports/data/ops_json.h"

#include "core/analysis/facts/trace_summary.h"
#include "core/analysis/facts/what_if.h"
#include "core/ir/source.h"

#include <cmath>

namespace fusescope::reports {

void forEachOp(const run::Run& run, const RowSink& sink) {
    constexpr double largestWhole = 9e18;
    const analysis::OpCosts costs(run, {});
    for (const analysis::OpCosts::Op& op : costs.ops) {
        const auto ofAllRuns = [&](double each) {
            const double all = each * static_cast<double>(op.runs);
            return all < largestWhole ? Json(std::llround(all)) : Json(all);
        };
        const ir::NodeId costliest = op.nodes.empty() ? 0 : op.nodes.front();
        sink(objectOf(
            {{"name", op.name},
             {"inputs", textOrNull(op.inputsInWords())},
             {"count", op.runs},
             {"gpu_ns", run.gpuMeasured ? Json(op.ns) : Json()},
             {"host_ns", run.hasLaunches() ? Json() : Json(op.ns)},
             {"flops", op.work ? ofAllRuns(op.work->operations) : Json()},
             {"bytes", op.work ? ofAllRuns(op.work->bytes) : Json()},
             {"lost_ns", op.floorNs > 0 ? Json(op.lostNs()) : Json()},
             {"module", textOrNull(ir::modulePath(run.program, ir::moduleOf(run.program, costliest)))},
             {"source", textOrNull(ir::sourceLabel(run.program, costliest))},
             {"nodes", op.nodes}}));
    }
}

Json utilizationOf(const analysis::Overview& overview) {
    const auto share = overview.run.origin == run::Origin::Trace
                           ? analysis::utilizationOf(analysis::OpCosts(overview.run, {}), overview.breakdown)
                           : std::nullopt;
    return share ? Json(*share) : Json();
}

Json criticalPathOf(const analysis::Overview& overview) {
    const std::size_t step = analysis::usualStepIn(overview.run, overview.breakdown);
    if (!analysis::hasCriticalPath(overview.run, overview.breakdown, step))
        return nullptr;
    const analysis::StepPath path(overview.run, overview.breakdown, step);
    const analysis::Breakdown::Step own =
        step != 0 ? overview.breakdown.steps[step - 1] : analysis::Breakdown::Step();
    return {{"step", idOrNull(own.step != 0 ? own.step : own.call)},
            {"start_ns", path.start},
            {"duration_ns", path.measuredNs},
            {"replayed_ns", path.replayedNs},
            {"compute_ns", path.computingNs},
            {"communication_ns", path.communicationNs},
            {"copies_ns", path.copiesNs},
            {"host_ns", path.hostNs},
            {"gaps_ns", path.betweenNs},
            {"events", path.events}};
}

} // namespace fusescope::reports
