#pragma once

#include "core/profiler/clock.h"

namespace fusescope::profiler {

/// Whether the kernel itself keeps time with the processor's counter, which is then the same on every core.
extern const bool trustsCycleCounter;

/// A reading that costs a third of nowNs(), in a unit of its own.
inline std::int64_t nowTicks() {
#ifdef __x86_64__
    if (trustsCycleCounter)
        return static_cast<std::int64_t>(__builtin_ia32_rdtsc());
#endif
    return nowNs();
}

/// One moment on both clocks.
struct Moment {
    static Moment now();

    std::int64_t ticks = 0;
    std::int64_t ns = 0;
};

/// nowNs() at that tick, kept between the two moments.
std::int64_t nsAt(std::int64_t ticks, const Moment& from, const Moment& to);

} // namespace fusescope::profiler
