#include "core/analysis/facts/node_costs.h"

#include "core/analysis/sums/cache.h"

#include <algorithm>
#include <optional>

namespace fusescope::analysis {

NodeCost& NodeCost::operator+=(const NodeCost& other) {
    hostNs += other.hostNs;
    gpuNs += other.gpuNs;
    launches += other.launches;
    return *this;
}

NodeCosts nodeCosts(const run::Run& run, const Scope& scope) {
    NodeCosts costs;
    for (const Sums::Row& row : sumsOver(run, scope).rows)
        if (row.node != 0 && (row.onGpu() || !row.inExecutor))
            costs[row.node] += row.onGpu()
                                   ? NodeCost{0, static_cast<double>(row.ns), static_cast<double>(row.count)}
                                   : NodeCost{static_cast<double>(row.ownNs)};
    const auto calls = static_cast<double>(scope.count(run.trace));
    for (auto& [node, cost] : costs)
        cost = {std::max(0.0, cost.hostNs) / calls, cost.gpuNs / calls, cost.launches / calls};
    return costs;
}

} // namespace fusescope::analysis
