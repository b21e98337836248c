#pragma once

#include <chrono>
#include <cstdint>

namespace fusescope::profiler {

/// The one clock of a capture: host events are converted to it, and CUPTI is given it.
inline std::int64_t nowNs() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

} // namespace fusescope::profiler
