#pragma once

#include <cstdint>

namespace fusescope::sessions {

/// One call in a log's calls.bin, in this machine's byte order. Times are on the Unix clock.
struct CallRecord {
    enum Flag { Profiled = 1, Optimized = 2 };

    std::int64_t start = 0;  ///< 0 past the last call.
    std::int64_t end = 0;    ///< 0 until it returns.
    std::int32_t inputs = 0; ///< A row of the log's "inputs".
    std::int32_t groupsRun = 0;
    std::int32_t flags = 0;
    std::int32_t checkingUs = 0; ///< Spent on `record --verify`.
};

} // namespace fusescope::sessions
