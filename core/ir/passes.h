#pragma once

#include "core/ir/program.h"

namespace fusescope::ir {

inline constexpr PlanId topPlan = 1;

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
