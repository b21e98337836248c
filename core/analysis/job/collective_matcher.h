#pragma once

#include "core/analysis/job/collectives.h"

namespace fusescope::analysis {

/// Fills in the ranks, and the matches with their rows. Returns how many collectives each rank has to match.
std::vector<std::int64_t> matchCollectives(std::span<const run::Run> runs, Collectives& found);

} // namespace fusescope::analysis
