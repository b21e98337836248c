#pragma once

#include "core/profiler/cupti/api.h"
#include "core/profiler/gpu_collector.h"

#include <memory>

namespace fusescope::profiler {

/// Starts tracing the CUDA API and the GPUs, which CUDA must have initialized. Only what is launched during
/// a call is kept, so a call's row is in the trace before it is drained. Throws UserError.
std::unique_ptr<GpuCollector> makeCuptiCollector(const CuptiApi& api);

} // namespace fusescope::profiler
