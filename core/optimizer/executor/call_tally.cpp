#include "core/optimizer/executor/call_tally.h"

#include <utility>

namespace fusescope::optimizer {

CallTally::GuardCount& CallTally::addGuard(ir::GuardId guard) {
    const std::lock_guard lock(mutex_);
    GuardCount& count = guards_.emplace_back();
    count.guard = guard;
    return count;
}

std::atomic<bool>& CallTally::addGroup() {
    const std::lock_guard lock(mutex_);
    return groupsRun_.emplace_back(false);
}

void CallTally::guardFailed(GuardCount& count, const std::function<void(run::GuardOutcome&)>& explain) {
    if (count.failures++ > 0)
        return;
    run::GuardOutcome outcome;
    explain(outcome);
    const std::lock_guard lock(mutex_);
    failures_.emplace_back(&count, std::move(outcome));
}

void CallTally::settle(run::CallId id, run::Call& call, run::Trace& trace) {
    const std::lock_guard lock(mutex_);
    const auto add = [&](GuardCount& count, run::GuardOutcome outcome) {
        outcome.call = id;
        outcome.guard = count.guard;
        outcome.passes = count.passes.exchange(0);
        outcome.failures = count.failures.exchange(0);
        trace.guardOutcomes.add(std::move(outcome));
    };
    for (auto& failure : std::exchange(failures_, {}))
        add(*failure.first, std::move(failure.second));
    for (GuardCount& count : guards_)
        if (count.passes > 0)
            add(count, {});
    call.profiled = profiled.exchange(false);
    call.optimized = optimized.exchange(false);
    call.groupsCompiled =
        static_cast<int>(groupsRun_.size() - std::exchange(groupsSettled_, groupsRun_.size()));
    for (std::atomic<bool>& ran : groupsRun_)
        call.groupsRun += ran.exchange(false) ? 1 : 0;
}

} // namespace fusescope::optimizer
