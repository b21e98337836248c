#pragma once

#include "core/analysis/sums/census.h"
#include "core/analysis/sums/division.h"
#include "core/analysis/sums/time_spans.h"

#include <set>
#include <unordered_map>

namespace fusescope::analysis {

/// One device's time, part by part, made as the events go by. The caller cuts it into pieces, so that only
/// the latest claims are held.
class Partition {
public:
    /// A piece of time, with the moments that each part has in it.
    struct Piece {
        std::int64_t from = 0;
        std::int64_t to = 0;
        std::array<TimeSpans, partCount> parts;
        Shares within(std::int64_t start, std::int64_t end) const;
    };
    /// An event that stands for a part: one that claims it, or a launch that ends idle time.
    struct Example {
        Part part = Part::Matrix;
        run::EventId id = 0;
        run::Event event;
        run::StepId step = 0;
    };

    /// `onExample` may hear of one event more than once.
    Partition(const run::Run& run, std::int64_t device, std::function<void(const Example&)> onExample);

    void add(const Seen& seen);
    /// The time since the last cut. No event still to come may start before `now`, nor may its launch start
    /// before `earliestLaunch`.
    Piece cut(std::int64_t now, std::int64_t earliestLaunch);
    Piece cutRest() { return cut(farTime + longPauseNs, INT64_MAX); }

    std::int64_t works = 0;
    std::int64_t firstWork = INT64_MAX;
    std::int64_t lastWork = INT64_MIN;

private:
    static constexpr std::int64_t longPauseNs = 1'000'000;
    static constexpr std::int64_t leastUntracedNs = 2'000'000;
    static constexpr std::int64_t farTime = INT64_MAX / 4;
    /// Work, and the launch that made it or else itself again.
    struct Started {
        Example work;
        Example launch;
    };

    std::vector<TimeSpans::Span>& claimsOf(Part part) { return claimed_.at(static_cast<std::size_t>(part)); }
    std::optional<Part> claimOf(const Seen& seen);
    std::optional<Part> claimByName(const run::Event& event) const;
    bool isInsideWork(const Seen& seen);
    void claimPauseUntil(std::int64_t now);
    void blameLaunches(const Piece& piece);

    const run::Trace& trace_;
    std::int64_t device_;
    bool isImported_;
    std::function<void(const Example&)> onExample_;
    std::vector<bool> isItsHost_; ///< By TrackId: of a process that launches on the device.
    std::vector<std::optional<std::optional<Part>>> byName_; ///< Of host events.
    std::unordered_map<std::int64_t, Part> byKernelAndOp_;
    std::array<std::vector<TimeSpans::Span>, partCount> claimed_;
    std::vector<Started> started_;
    std::set<run::TrackId> streamsUsed_;
    std::int64_t inOpsUntil_ = -farTime;
    std::int64_t done_ = -farTime;
};

} // namespace fusescope::analysis
