#pragma once

#include "core/analysis/memory/memory_change.h"
#include "reports/data/figures.h"

namespace fusescope::reports {

/// Null for a run with no allocations.
Json memoryOf(const run::Run& run);
/// Those of the peak, all of them.
Json memoryHoldersOf(const run::Run& run);
Json figuresOf(const analysis::MemoryChange& change);
/// Null for a plan that neither saves nor allocates.
Json planMemoryOf(const ir::Program& program, ir::PlanId plan);

} // namespace fusescope::reports
