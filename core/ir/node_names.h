#pragma once

#include "core/ir/kinds.h"
#include "core/ir/lineage.h"

namespace fusescope::ir {

/// A plan of Dynamo's, with its compile id: "forward (0/1)", "Backward of forward (0/1)".
std::string compiledPlanTitle(const Program& program, PlanId plan);

/// What a reader is told that a node or a plan is. The program and the lineage must outlive it.
class NodeNames {
public:
    NodeNames(const Program& program, const Lineage& lineage);

    /// The guard that this node is, or whose branch or fallback it is; 0 for none.
    GuardId guardAt(NodeId node) const;
    /// The group that this node is, is a member of, guards or falls back from; 0 for none.
    GroupId groupAt(NodeId node) const;
    /// Unlike roleOf(), it knows a guard's branch and an optimized fallback.
    Role role(NodeId node) const;
    /// "Fusion group 2", "Guard 1", "aten::sin".
    std::string title(NodeId node) const;
    /// The method's name, "Fallback of guard 2", "Backward graph (plan 3)".
    std::string planTitle(PlanId plan, const std::string& method) const;

private:
    GuardId guardFallingBackTo(NodeId node) const;

    const Program* program_;
    const Lineage* lineage_;
    std::unordered_map<NodeId, GuardId> guards_; ///< By their node and by their branch.
    std::unordered_map<GuardId, GroupId> groups_;
};

} // namespace fusescope::ir
