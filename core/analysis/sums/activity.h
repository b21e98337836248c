#pragma once

#include "core/run/trace.h"

#include <map>

namespace fusescope::analysis {

/// How busy each track is over a long run, for a timeline that cannot show every event.
struct Activity {
    static constexpr std::size_t bins = 8192;
    /// A track's events of one kind. Copies and memsets count as kernels.
    struct Lane {
        run::TrackId track = 0;
        run::EventKind kind = run::EventKind::Op;
        std::vector<std::uint8_t> busy;   ///< For each bin, from 0 for no event to 255 for all of its time.
        std::vector<std::int32_t> starts; ///< For each bin, the events that start in it.

        /// The mean of `busy` over the bins that reach between these two, from 0 to 1.
        float shareBetween(double first, double last) const;
    };
    std::int64_t start = 0;
    std::int64_t binNs = 1;
    std::vector<Lane> lanes;
    /// For each device of MemorySample, the most bytes in use in each bin.
    std::map<std::int64_t, std::vector<std::int64_t>> memory;
};

/// Takes every event in the order of the walk. It makes an empty Activity unless the trace isLong().
class ActivityMeter {
public:
    explicit ActivityMeter(const run::Trace& trace);
    void add(const run::Event& event);
    Activity finish();

private:
    struct Lane {
        std::int64_t busyUntil = 0;
        std::vector<std::int64_t> busyNs; ///< Negative where there is no event.
        std::vector<std::int32_t> starts;
    };
    void measureMemory();

    const run::Trace& trace_;
    Activity activity_;
    std::vector<Lane> lanes_; ///< By track and kind.
};

} // namespace fusescope::analysis
