#include "core/analysis/facts/node_costs.h"

#include "core/analysis/sums/cache.h"

#include <algorithm>
#include <optional>

namespace fusescope::analysis {

namespace {

/// The host may stall once inside any op, which in a mean over a few steps would make that op the costliest.
double hostNsWithoutStall(const Sums::Row& row, std::int64_t steps) {
    constexpr std::int64_t leastSteps = 3;
    const std::int64_t othersNs = row.ns - row.longestNs;
    const bool hasStall = steps >= leastSteps && row.count >= steps && row.longestNs / 10 > othersNs;
    return static_cast<double>(hasStall ? std::min(row.ownNs, othersNs + othersNs / (row.count - 1))
                                        : row.ownNs);
}

} // namespace

NodeCost& NodeCost::operator+=(const NodeCost& other) {
    hostNs += other.hostNs;
    gpuNs += other.gpuNs;
    launches += other.launches;
    return *this;
}

NodeCosts nodeCosts(const run::Run& run, const Scope& scope) {
    NodeCosts costs;
    const std::int64_t steps = scope.count(run.trace);
    for (const Sums::Row& row : sumsOver(run, scope).rows)
        if (row.node != 0 && (row.onGpu() || !row.inExecutor))
            costs[row.node] += row.onGpu()
                                   ? NodeCost{0, static_cast<double>(row.ns), static_cast<double>(row.count)}
                                   : NodeCost{hostNsWithoutStall(row, steps)};
    const auto calls = static_cast<double>(steps);
    for (auto& [node, cost] : costs)
        cost = {std::max(0.0, cost.hostNs) / calls, cost.gpuNs / calls, cost.launches / calls};
    return costs;
}

} // namespace fusescope::analysis
