#pragma once

#include "core/profiler/run.h"

namespace fusescope::profiler {

/// Read from IR text or a log: it has graphs, and knows nothing of calls, times or the executor's settings.
inline bool isFromText(const Run& run) {
    return run.device == Device::Imported && !run.program.passes.empty();
}

} // namespace fusescope::profiler
