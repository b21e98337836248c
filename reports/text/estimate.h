#pragma once

#include "core/analysis/estimate/gpu_estimate.h"

#include <ostream>

namespace fusescope::reports {

/// Where the estimated time goes, by kind of work and by kernel.
void printEstimate(const analysis::GpuEstimate& estimate, std::ostream& out);

} // namespace fusescope::reports
