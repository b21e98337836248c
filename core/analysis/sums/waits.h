#pragma once

#include "core/analysis/sums/walk.h"

#include <map>

namespace fusescope::analysis {

/// What the GPU did during some of the host's waits for it, and after them.
struct WaitCost {
    std::int64_t copyingNs = 0;
    std::int64_t idleAfterNs = 0;
};

/// Takes blocking calls and the GPU's work in the order they started. A wait is for the GPU that its thread
/// last launched on. Its cost is known once the first work to end after it has ended.
class WaitMeter {
public:
    explicit WaitMeter(const run::Trace& trace) : trace_(trace) {}
    /// `account` is the caller's number for the waits that are added together.
    void addWait(const run::Event& wait, std::size_t account);
    void addWork(const Seen& work);
    std::map<std::size_t, WaitCost> finish();

private:
    struct Work {
        run::EventId id = 0;
        run::Event event;
    };
    struct Launched {
        std::int64_t at = INT64_MIN;
        std::int64_t device = 0;
    };
    struct Awaited {
        std::int64_t copyingNs = 0;
        std::int64_t copyingUntil = INT64_MIN;
        Work next;
    };
    struct Wait {
        run::Event event;
        std::size_t account = 0;
        Launched last;
        std::map<std::int64_t, Awaited> devices;
    };
    void offer(Wait& wait, const Work& work) const;
    /// Returns false if work that starts from `now` on could still change the cost.
    bool settle(Wait& wait, std::int64_t now);

    const run::Trace& trace_;
    std::vector<Work> running_;
    std::vector<Wait> open_;
    std::map<run::TrackId, Launched> lastLaunches_;
    std::map<std::int64_t, run::EventId> lastDelayed_;
    std::map<std::size_t, WaitCost> costs_;
};

} // namespace fusescope::analysis
