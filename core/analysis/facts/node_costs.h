#pragma once

#include "core/analysis/sums/scope.h"

#include <unordered_map>

namespace fusescope::analysis {

/// For one step or call: the mean over the scope's. Each figure leaves out the nodes inside this one and the
/// executor's phases, so costs add up over any set of nodes. Where a group ran op by op, its time is its
/// members'.
struct NodeCost {
    double hostNs = 0;
    double gpuNs = 0; ///< Kernels, copies and memsets.
    double launches = 0;

    NodeCost& operator+=(const NodeCost& other);
};

using NodeCosts = std::unordered_map<ir::NodeId, NodeCost>;

/// Pass steadyCalls(trace), or {{call}} for one call. Nodes that did not run are absent.
NodeCosts nodeCosts(const run::Run& run, const Scope& scope);

} // namespace fusescope::analysis
