#pragma once

#include <cstdint>

namespace fusescope::sessions {

/// One step in a log's steps.bin, in this machine's byte order. Times are on the Unix clock.
struct StepRecord {
    enum Flag {
        Grad = 1, ///< These two are of its first call.
        OneToken = 2,
        Optimizer = 4, ///< One stepped in it.
        Marked = 8,    ///< The program or its profiler ended it.
        EndsWithCall = 16,
        Wanted = 32, ///< It was meant to have a timeline.
        Graph = 64,  ///< Its eager ops were noted, which costs time.
    };

    std::int64_t start = 0;    ///< 0 past the last step.
    std::int64_t end = 0;      ///< 0 until the next begins.
    std::int64_t returned = 0; ///< When its last outermost call did.
    std::int32_t callee = 0;   ///< Of its first call: a row of the log's "callees".
    std::int32_t flags = 0;
    std::int32_t timeline = 0; ///< The number of the one that ran as it began.
    std::int32_t absorbed = 0; ///< So many records before it have turned out to be its first parts.

    /// The time between an optimizer's step and an evaluation or the program's end is no step.
    bool isEmpty() const { return callee == 0 && (flags & (Optimizer | Marked)) == 0; }
};

} // namespace fusescope::sessions
