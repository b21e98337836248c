#pragma once

#include "reports/data/figures.h"

namespace fusescope::reports {

/// `gpu_ns`, `low_ns` and `high_ns`.
Json figuresOf(const analysis::Estimated& time);
/// Null without one.
Json figuresOf(const analysis::GpuEstimate* estimate);

} // namespace fusescope::reports
