#pragma once

#include <atomic>

namespace fusescope {

/// How the preloaded library tells the recording library of the program's own profiler, since only one can
/// run.
struct Profilers {
    /// Until there is someone to hear: whether one is prepared or running.
    std::atomic<bool> isTheirs = false;
    /// Called before any profiler starts or stops, the recorder's too.
    std::atomic<void (*)(bool isStarting)> hear = nullptr;

    /// The Python recorder knows the program's steps, and runs the profiler for both.
    std::atomic<bool> isLed = false;
    std::atomic<bool> isLeadersOn = false;
    std::atomic<bool> hasOptimized = false; ///< Since the leader last asked.
};

} // namespace fusescope
