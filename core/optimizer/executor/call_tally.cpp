#include "core/optimizer/executor/call_tally.h"

#include <algorithm>
#include <utility>

namespace fusescope::optimizer {

thread_local std::optional<CallTally::Counts> CallTally::own_;

namespace {

template <class Value>
decltype(auto) slotOf(std::vector<Value>& values, Id id) {
    if (std::ssize(values) <= id)
        values.resize(id + 1);
    return values[id];
}

} // namespace

template <class Change>
void CallTally::count(const Change& change) {
    if (own_)
        return change(*own_);
    const std::lock_guard lock(mutex_);
    change(shared_);
    hasShared_ = true;
}

void CallTally::claimThread() {
    if (!own_)
        own_.emplace();
}

void CallTally::guardPassed(ir::GuardId guard) {
    count([guard](Counts& counts) { ++slotOf(counts.passes, guard); });
}

void CallTally::guardFailed(ir::GuardId guard, const std::function<void(run::GuardOutcome&)>& explain) {
    count([&](Counts& counts) {
        if (const auto known = std::ranges::find(counts.failures, guard, &run::GuardOutcome::guard);
            known != counts.failures.end())
            ++known->failures;
        else
            explain(counts.failures.emplace_back(run::GuardOutcome{.guard = guard, .failures = 1}));
    });
}

void CallTally::groupRan(ir::GroupId group) {
    count([group](Counts& counts) { slotOf(counts.groupsRun, group) = true; });
}

void CallTally::groupCompiled() {
    count([](Counts& counts) { ++counts.groupsCompiled; });
}

void CallTally::profiled() {
    count([](Counts& counts) { counts.profiled = true; });
}

void CallTally::optimized() {
    count([](Counts& counts) { counts.optimized = true; });
}

void CallTally::Counts::absorb(Counts& other) {
    for (ir::GuardId guard = 1; guard < std::ssize(other.passes); ++guard)
        slotOf(passes, guard) += other.passes[guard];
    for (ir::GroupId group = 1; group < std::ssize(other.groupsRun); ++group)
        if (other.groupsRun[group])
            slotOf(groupsRun, group) = true;
    for (run::GuardOutcome& failure : other.failures) {
        if (const auto known = std::ranges::find(failures, failure.guard, &run::GuardOutcome::guard);
            known != failures.end())
            known->failures += failure.failures;
        else
            failures.push_back(std::move(failure));
    }
    groupsCompiled += other.groupsCompiled;
    profiled = profiled || other.profiled;
    optimized = optimized || other.optimized;
    other = {};
}

void CallTally::settle(run::CallId id, run::Call& call, Table<run::GuardOutcome>& outcomes, bool withPasses) {
    Counts counts = own_ ? std::exchange(*own_, {}) : Counts();
    if (hasShared_.exchange(false)) {
        const std::lock_guard lock(mutex_);
        counts.absorb(shared_);
    }
    for (run::GuardOutcome& failure : counts.failures) {
        failure.call = id;
        failure.passes = std::exchange(slotOf(counts.passes, failure.guard), 0);
        outcomes.add(std::move(failure));
    }
    for (ir::GuardId guard = 1; guard < std::ssize(counts.passes) && withPasses; ++guard)
        if (counts.passes[guard] > 0)
            outcomes.add({id, guard, counts.passes[guard]});
    call.profiled = call.profiled || counts.profiled;
    call.optimized = call.optimized || counts.optimized;
    call.groupsCompiled += counts.groupsCompiled;
    call.groupsRun += static_cast<int>(std::ranges::count(counts.groupsRun, true));
}

} // namespace fusescope::optimizer
