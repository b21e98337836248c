#pragma once

#include "core/analysis/estimate/gpu_estimate.h"
#include "core/analysis/facts/roofline.h"

namespace fusescope::analysis {

/// A point for each op and set of inputs, at its estimated time under the data sheet's roofs.
Roofline estimatedRoofline(const GpuEstimate& estimate);

} // namespace fusescope::analysis
