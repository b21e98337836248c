#pragma once

#include "core/run/trace.h"

#include <atomic>
#include <functional>
#include <limits>
#include <mutex>

namespace c10 {
struct IValue;
}

namespace fusescope::optimizer {

/// Counts what the probes in running graphs report during one call, from any thread.
class CallTally {
public:
    struct GuardCount {
        ir::GuardId guard = 0;
        std::atomic<std::int64_t> passes = 0;
        std::atomic<std::int64_t> failures = 0;
    };

    /// The counters live as long as the tally.
    GuardCount& addGuard(ir::GuardId guard);
    std::atomic<bool>& addGroup();

    /// `explain` is called for the guard's first failure in the call only.
    void guardFailed(GuardCount& count, const std::function<void(run::GuardOutcome&)>& explain);

    /// Moves the counts into the call and the trace, and starts again.
    void settle(run::CallId id, run::Call& call, run::Trace& trace);

    /// Later groups run op by op, which is how a guilty one is found.
    std::atomic<ir::GroupId> lastFusedGroup = std::numeric_limits<ir::GroupId>::max();
    /// While this is set, each fused group also runs op by op, and it is given both results. Set it between
    /// calls.
    std::function<void(const c10::IValue& fused, const c10::IValue& unfused)> audit;
    std::atomic<bool> profiled = false;
    std::atomic<bool> optimized = false;
    /// Preview has met a result whose strides depend on the GPU's model.
    std::atomic<bool> layoutUnknown = false;

private:
    std::mutex mutex_;
    std::deque<GuardCount> guards_;
    std::deque<std::atomic<bool>> groupsRun_;
    std::size_t groupsSettled_ = 0;
    std::vector<std::pair<GuardCount*, run::GuardOutcome>> failures_;
};

} // namespace fusescope::optimizer
