#pragma once

#include "core/ir/program.h"

/// Guards and fusion groups, read off a graph.
namespace fusescope::ir::text {

/// Makes each group the origin of its guard and of that guard's branch, from the node `firstNew` on.
void tieGuardsToGroups(Program& program, GraphId graph, NodeId firstNew);

/// Adds the rows for a plan's optimized graph. Each of `kernels` goes to the first group that it could be the
/// source of; returns how many went to none.
int addGuardsAndGroups(Program& program, PlanId plan, GraphId graph, const std::vector<Group>& kernels);

} // namespace fusescope::ir::text
