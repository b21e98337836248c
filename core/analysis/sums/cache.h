#pragma once

#include "core/analysis/sums/activity.h"
#include "core/analysis/sums/census.h"
#include "core/analysis/sums/division.h"
#include "core/analysis/sums/sums.h"
#include "core/analysis/sums/usual_step.h"

/// Where the rest of the analysis gets its figures. Each is worked out over all events when it is first asked
/// for, and kept with the run. A large session stores them under the analysis's version, and they are worked
/// out again when that is not this program's, or when they do not fit the run. Any thread may ask.
namespace fusescope::analysis {

const Census& censusOf(const run::Run& run);
const Activity& activityOf(const run::Run& run);
const Division& divisionOf(const run::Run& run);
const UsualStep& usualStepOf(const run::Run& run);
const Sums& sumsOver(const run::Run& run, const Scope& scope);

} // namespace fusescope::analysis
