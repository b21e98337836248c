#pragma once

#include "core/profiler/trace.h"

namespace fusescope::analysis {

/// Consecutive calls with the same inputs, which did the same.
struct CallSpan {
    profiler::CallId first = 0;
    profiler::CallId last = 0;
    std::int64_t medianNs = 0;
    std::string what; ///< "optimized; compiled 1 group"

    /// "3", "3-7"
    std::string numbers() const;
};

std::vector<CallSpan> summarizeCalls(const profiler::Trace& trace);

/// "shape [3, 4], not [2, 4]"
std::string reasonOf(const profiler::GuardOutcome& failure);

} // namespace fusescope::analysis
