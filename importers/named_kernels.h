#pragma once

#include "core/run/run.h"

namespace fusescope::importers {

/// For graphs that were read from text, whose nodes no mark ties to the timeline: this is done by their
/// kernels' names.

/// TorchScript's. nvFuser's kernels do not say which group they are of, so those in `dumps` are given out in
/// order.
void linkPrintedGroups(run::Run& run, const std::vector<ir::Group>& dumps);

/// Inductor's. `plans` has the plan for each key of its cache that the log named.
void linkLoggedPlans(run::Run& run, const std::map<std::string, ir::PlanId>& plans);

} // namespace fusescope::importers
