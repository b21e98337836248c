#pragma once

#include "core/layout/plumbing.h"

namespace fusescope::layout {

/// Names a line that may branch or merge. A value's wire is its ValueId; the others are negative.
using Wire = std::int32_t;

enum class FlowKind : std::uint8_t {
    Data,
    Order,  ///< From a node that changed a value in place to a later reader of that value.
    Passed, ///< From a guard to its group.
    Failed, ///< From a guard to its fallback.
};

struct Terminal {
    NodeIndex node = ir::Graph::none;
    int slot = 0; ///< Which output of a Param: each is drawn as a box of its own.
};

struct Flow {
    Terminal from;
    Terminal to;
    Wire wire = 0;
    ir::Output value; ///< What it carries, if anything.
    Wire exit = 0;    ///< When `to` is a block's Return: the owner's output that it becomes.
    FlowKind kind = FlowKind::Data;
};

/// The part of a graph to show, around one node.
struct Focus {
    enum class Reach { Everything, Neighbours, Producers, Consumers };
    Reach reach = Reach::Everything;
    ir::NodeId node = 0;
    bool operator==(const Focus&) const = default;
};

struct FoldOptions {
    bool showPlumbing = false;
    Focus focus;
    bool operator==(const FoldOptions&) const = default;
};

/// The nodes worth drawing, and the flows between them.
struct Wiring {
    std::vector<bool> shown;
    /// The shown node that stands for each node: itself, or the one it is folded into. `none` for nodes
    /// outside the focus and for plumbing that nothing uses.
    std::vector<NodeIndex> hosts;
    std::vector<Flow> flows;
};

Wiring wire(const ir::Graph& graph, const FoldOptions& options);

/// The guard that decides this `prim::If`, or none.
NodeIndex guardOf(const ir::Graph& graph, NodeIndex branch);
/// A fallback's subgraph, or the call that replaces it in an optimized graph.
bool runsFallback(const ir::Graph& graph, NodeIndex index);

/// Hides all but the focus. Does nothing when the focused node is not shown.
void narrow(Wiring& wiring, const ir::Graph& graph, const Focus& focus);

} // namespace fusescope::layout
