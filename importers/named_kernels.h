#pragma once

#include "core/run/run.h"

#include <set>

namespace fusescope::importers {

/// For graphs that were read from text, whose nodes no mark ties to the timeline: this is done by their
/// kernels' names.

/// TorchScript's. nvFuser's kernels do not say which group they are of, so those in `dumps` are given out in
/// order.
void linkPrintedGroups(run::Run& run, const std::vector<ir::Group>& dumps);

/// By the key in Inductor's cache, which equal graphs share.
using PlansByKey = std::map<std::string, std::set<ir::PlanId>, std::less<>>;

/// Inductor's.
void linkLoggedPlans(run::Run& run, const PlansByKey& plans);

} // namespace fusescope::importers
