#include "core/analysis/node_costs.h"

#include <algorithm>

namespace fusescope::analysis {

using namespace profiler;

namespace {

bool isExecutorWork(const Trace& trace, const Event& event) {
    for (const Event* at = &event;; at = &trace.events[at->parent]) {
        if (at->kind == EventKind::Phase)
            return true;
        if (at->parent == 0)
            return false;
    }
}

} // namespace

NodeCost& NodeCost::operator+=(const NodeCost& other) {
    hostNs += other.hostNs;
    gpuNs += other.gpuNs;
    launches += other.launches;
    return *this;
}

NodeCosts nodeCosts(const Trace& trace, const Scope& scope) {
    NodeCosts costs;
    const auto addHostTime = [&](const Event& to, std::int64_t time) {
        if (to.node != 0 && !isExecutorWork(trace, to))
            costs[to.node].hostNs += static_cast<double>(time);
    };
    for (const Event& event : trace.events) {
        if (!scope.holds(event))
            continue;
        const std::int64_t time = scope.timeOf(event);
        if (!event.onGpu()) {
            addHostTime(event, time);
            if (event.parent != 0 && trace.events[event.parent].track == event.track)
                addHostTime(trace.events[event.parent], -time);
        } else if (event.node != 0) {
            costs[event.node] += {0, static_cast<double>(time), 1};
        }
    }
    const double calls =
        std::max(1.0, scope.calls.empty() ? trace.calls.size() : static_cast<double>(scope.calls.size()));
    for (auto& entry : costs) {
        NodeCost& cost = entry.second;
        cost = {std::max(0.0, cost.hostNs) / calls, cost.gpuNs / calls, cost.launches / calls};
    }
    return costs;
}

} // namespace fusescope::analysis
