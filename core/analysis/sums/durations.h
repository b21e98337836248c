#pragma once

#include "core/run/run.h"

namespace fusescope::analysis {

/// Collects times for their median and percentiles. Exact ones need every time kept, so in a very long run
/// it counts them in steps of 0.4% instead, and answers to within 0.2%.
class Durations {
public:
    static constexpr Id mostEventsKept = 4'000'000;
    explicit Durations(const run::Trace& trace) : isExact_(trace.events.size() <= mostEventsKept) {}

    /// A time below 0 counts as 0.
    void add(std::int64_t nanoseconds);
    std::int64_t count() const { return count_; }
    /// As if `zeros` more times of 0 had been added. 0 of no times.
    std::int64_t median(std::int64_t zeros = 0);
    /// By nearest rank. There must be times.
    std::int64_t percentile(int percent) { return at((count_ * percent + 99) / 100 - 1); }

private:
    std::int64_t at(std::int64_t rank);

    bool isExact_;
    std::int64_t count_ = 0;
    std::int64_t least_ = INT64_MAX;
    std::int64_t most_ = 0;
    /// The times themselves, until there are enough for the counts to take less room.
    std::vector<std::int64_t> times_;
    std::vector<std::int32_t> counts_; ///< Of the steps from the least time's on.
};

} // namespace fusescope::analysis
