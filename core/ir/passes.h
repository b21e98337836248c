#pragma once

#include "core/ir/program.h"

namespace fusescope::ir {

/// A TorchScript method's own.
inline constexpr PlanId topPlan = 1;

inline bool isOfStep(const Plan& plan) {
    return plan.kind == PlanKind::Step || plan.kind == PlanKind::StepBackward;
}

/// Its plans are Dynamo's or an eager step's, and none is TorchScript's.
inline bool isFromDynamo(const Program& program) {
    return !program.plans.empty() && (program.plans[1].kind == PlanKind::Frame ||
                                      program.plans[1].kind == PlanKind::Eager || isOfStep(program.plans[1]));
}

/// The first that has a graph, which is the one to show unless the user chooses. Where Dynamo's graph was cut
/// into parts, those have the kernels.
PlanId mainPlan(const Program& program);

/// The first plan whose graphs hold the node, or 0.
PlanId planOf(const Program& program, NodeId node);

/// The Param that stands for a run of one of Dynamo's plans, and the Return that stands for its end. 0 if it
/// has no graph.
NodeId startOfPlan(const Program& program, PlanId plan);
NodeId endOfPlan(const Program& program, PlanId plan);

/// In the order they ran.
std::vector<PassId> passesOf(const Program& program, PlanId plan);
/// The plan's last pass of that stage, or 0.
PassId passAt(const Program& program, PlanId plan, Stage stage);
/// The furthest the plan got: its Optimized pass, if it has one. 0 for a plan without passes.
PassId lastPass(const Program& program, PlanId plan);
/// What the plan's last pass is set beside, to show what fusion did. 0 if it has fewer than two passes.
PassId passBeforeFusion(const Program& program, PlanId plan);
/// The pass before this one in the same plan, or 0.
PassId previousPass(const Program& program, PassId pass);
/// Whether its graph is not the previous pass's. True for a plan's first pass.
bool passChanged(const Program& program, PassId pass);
/// Nodes as PyTorch counts them: nested ones too, but no block's Param or Return.
int countNodes(const Program& program, GraphId graph);

/// The plan itself if it is of that kind, or else the nearest such plan that it was made inside. 0 if none
/// is.
PlanId enclosingPlan(const Program& program, PlanId plan, PlanKind kind);

} // namespace fusescope::ir
