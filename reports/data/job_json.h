#pragma once

#include "reports/data/figures.h"

namespace fusescope::reports {

/// These three are keys of the JSON report: see docs/jobs.md.
Json ranksOf(const analysis::Job& job);
Json collectivesOf(const analysis::Collectives& collectives);
Json divergencesOf(const analysis::Job& job);

} // namespace fusescope::reports
