#pragma once

#include "core/run/trace.h"

#include <atomic>
#include <functional>
#include <limits>
#include <mutex>
#include <optional>

namespace c10 {
struct IValue;
}

namespace fusescope::optimizer {

/// Counts what the probes in running graphs report during one call, from any thread.
class CallTally {
public:
    /// From now on this thread counts on its own. Others, such as those of forks, count for the next call to
    /// settle.
    static void claimThread();

    void guardPassed(ir::GuardId guard);
    /// `explain` is called for the guard's first failure in the call only.
    void guardFailed(ir::GuardId guard, const std::function<void(run::GuardOutcome&)>& explain);
    void groupRan(ir::GroupId group);
    void groupCompiled();
    void profiled();
    void optimized();

    /// Adds the counts to the call and to the outcomes, and starts again.
    void settle(run::CallId id, run::Call& call, Table<run::GuardOutcome>& outcomes, bool withPasses = true);

    /// Later groups run op by op, which is how a guilty one is found.
    std::atomic<ir::GroupId> lastFusedGroup = std::numeric_limits<ir::GroupId>::max();
    /// While this is set, each fused group also runs op by op, and it is given both results. Set it between
    /// calls.
    std::function<void(const c10::IValue& fused, const c10::IValue& unfused)> audit;
    /// Preview has met a result whose strides depend on the GPU's model.
    std::atomic<bool> layoutUnknown = false;

private:
    struct Counts {
        std::vector<std::int64_t> passes; ///< By GuardId.
        std::vector<bool> groupsRun;      ///< By GroupId.
        std::vector<run::GuardOutcome> failures;
        int groupsCompiled = 0;
        bool profiled = false;
        bool optimized = false;

        void absorb(Counts& other);
    };

    template <class Change>
    void count(const Change& change);

    static thread_local std::optional<Counts> own_;
    std::mutex mutex_;
    Counts shared_;
    std::atomic<bool> hasShared_ = false;
};

} // namespace fusescope::optimizer
