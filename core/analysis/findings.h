#pragma once

#include "core/analysis/common/finding.h"
#include "core/analysis/estimate/gpu_estimate.h"
#include "core/analysis/facts/breakdown.h"

namespace fusescope::analysis {

/// Failures first, then most time at stake, but a cause above its symptom. No time is in two findings.
std::vector<Finding> findingsOf(const run::Run& run);
std::vector<Finding> findingsOf(const run::Run& run, const Breakdown& breakdown, const GpuEstimate* estimate);

/// "7.43 ms at stake over 8 calls". Empty if there is none, or the title has it.
std::string stakeInWords(const run::Run& run, const Finding& finding);

} // namespace fusescope::analysis
