#pragma once

#include "core/ir/graph.h"

#include <unordered_map>

namespace fusescope::ir {

/// What one pass did to a node.
struct HistoryStep {
    enum class What {
        Appeared, ///< In the first pass of a plan.
        Created,
        Changed,
        Moved, ///< Into another block.
        Fused, ///< Into the group `others[0]`.
        Removed,
    };
    What what = What::Created;
    PassId pass = 0;
    VersionId version = 0; ///< As the pass left it; for Removed, as it found it.
    /// Appeared and Created: its origins. Removed: the nodes made from it that the pass left in its place.
    std::vector<NodeId> others;
};

/// How nodes descend from one another, over all passes and plans. The program must outlive it.
class Lineage {
public:
    /// Reads every version once.
    explicit Lineage(const Program& program);

    /// The node as it was last recorded, for its kind and attributes. Null if no graph holds it.
    const Node* latest(NodeId node) const;

    /// What was made from it: inlined bodies, copies in fallbacks, the groups that took it, their guards.
    /// Sorted.
    std::vector<NodeId> descendants(NodeId node) const;
    /// What lights up when these are selected: themselves, their ancestors and their descendants, but never
    /// the other descendants of an ancestor. Sorted.
    std::vector<NodeId> related(std::span<const NodeId> nodes) const;
    std::vector<NodeId> related(NodeId node) const { return related(std::span(&node, 1)); }
    /// What stands for the node in a graph: itself, else its nearest ancestors there, else its nearest
    /// descendants there. In program order.
    std::vector<NodeId> counterparts(NodeId node, const Graph& graph) const;

    /// The row of Program::groups whose node this is, or that holds it as a member; 0 for neither.
    GroupId groupOf(NodeId node) const;
    /// The nodes in a group's subgraph when it was last seen, in program order, without Param and Return.
    std::span<const NodeId> members(NodeId group) const;

    /// In order of pass, over every plan that holds the node. Linear in the size of all graphs.
    std::vector<HistoryStep> history(NodeId node) const;

private:
    enum class Direction { Up, Down };
    template <class Visit>
    void walk(std::span<const NodeId> from, Direction direction, Visit visit) const;
    std::vector<NodeId> reachable(std::span<const NodeId> from, Direction direction) const;
    void indexGroups();
    HistoryStep step(NodeId node, PassId pass, VersionId before, VersionId after) const;

    const Program* program_;
    std::vector<VersionId> latest_;             ///< By NodeId.
    std::vector<std::vector<NodeId>> products_; ///< By NodeId: the reverse of origins and members.
    std::unordered_map<NodeId, std::vector<NodeId>> members_;
    std::unordered_map<NodeId, GroupId> groups_;
};

} // namespace fusescope::ir
