#pragma once

#include "core/run/run.h"

namespace fusescope::importers {

/// A process's later runs, such as a notebook's second region, start with all the plans of the earlier ones,
/// since those may run again. This drops the ones that did not, with their guards, breaks and groups.
void dropUnusedPlans(run::Run& run, ir::PlanId lastEarlier);

} // namespace fusescope::importers
