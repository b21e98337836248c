#include "core/profiler/host/ticks.h"

#include <algorithm>
#include <fstream>
#include <limits>

namespace fusescope::profiler {

const bool trustsCycleCounter = [] {
    std::string source;
    std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
    return source == "tsc";
}();

Moment Moment::now() {
    // The thread may be interrupted between two readings, so the closest pair of a few is taken.
    Moment closest;
    std::int64_t leastGap = std::numeric_limits<std::int64_t>::max();
    for (int attempt = 0; attempt < 3; ++attempt) {
        const std::int64_t before = nowTicks();
        const std::int64_t ns = nowNs();
        if (const std::int64_t gap = nowTicks() - before; gap < leastGap) {
            leastGap = gap;
            closest = {before + gap / 2, ns};
        }
    }
    return closest;
}

std::int64_t nsAt(std::int64_t ticks, const Moment& from, const Moment& to) {
    const double share = static_cast<double>(ticks - from.ticks) /
                         static_cast<double>(std::max<std::int64_t>(to.ticks - from.ticks, 1));
    return from.ns +
           static_cast<std::int64_t>(std::clamp(share, 0.0, 1.0) * static_cast<double>(to.ns - from.ns));
}

} // namespace fusescope::profiler
