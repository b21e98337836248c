#include "core/analysis/facts/node_costs.h"

#include <algorithm>
#include <optional>

namespace fusescope::analysis {

using namespace run;

NodeCost& NodeCost::operator+=(const NodeCost& other) {
    hostNs += other.hostNs;
    gpuNs += other.gpuNs;
    launches += other.launches;
    return *this;
}

NodeCosts nodeCosts(const Trace& trace, const Scope& scope) {
    // Indexed by id, since a trace can have millions of events.
    std::vector<std::optional<NodeCost>> sums;
    std::vector<bool> isExecutorWork(static_cast<std::size_t>(trace.events.size()) + 1);
    const auto add = [&](ir::NodeId node, const NodeCost& cost) {
        if (node >= std::ssize(sums))
            sums.resize(node + 1);
        std::optional<NodeCost>& sum = sums[node];
        (sum ? *sum : sum.emplace()) += cost;
    };
    for (EventId id = 0; const Event& event : trace.events) {
        const bool isExecutors = event.kind == EventKind::Phase || isExecutorWork[event.parent];
        isExecutorWork[++id] = isExecutors;
        if (!scope.holds(event))
            continue;
        const auto time = static_cast<double>(scope.timeOf(event));
        if (event.onGpu()) {
            add(event.node, {0, time, 1});
            continue;
        }
        if (!isExecutors)
            add(event.node, {time});
        if (event.parent != 0 && !isExecutorWork[event.parent])
            if (const Event& outer = trace.events[event.parent]; outer.track == event.track)
                add(outer.node, {-time});
    }
    const auto calls = static_cast<double>(scope.count(trace));
    NodeCosts costs;
    for (ir::NodeId node = 1; node < std::ssize(sums); ++node)
        if (const std::optional<NodeCost>& sum = sums[node])
            costs[node] = {std::max(0.0, sum->hostNs) / calls, sum->gpuNs / calls, sum->launches / calls};
    return costs;
}

} // namespace fusescope::analysis
