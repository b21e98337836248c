#pragma once

#include "core/profiler/run.h"

namespace fusescope::analysis {

/// What the executor was doing in each call. The run must outlive it.
class CallStates {
public:
    enum class State {
        Profiling,
        Optimizing,
        Compiling,
        Fused,
        Unfused,
        GuardFailed,
        Fallback,
        FusedFallback,
        Raised,
        Step
    };

    explicit CallStates(const profiler::Run& run);

    State of(profiler::CallId call) const { return states_[call]; }
    /// The call from which on nothing is profiled or compiled again; 0 if the last one still is.
    profiler::CallId settledAt() const { return settledAt_; }
    /// In the order they failed.
    const std::vector<const profiler::GuardOutcome*>& failures(profiler::CallId call) const {
        return failures_[call];
    }

private:
    Table<State> states_;
    Table<std::vector<const profiler::GuardOutcome*>> failures_;
    profiler::CallId settledAt_ = 0;
};

/// "guard failed"
const char* nameOf(CallStates::State state);
/// One sentence.
const char* meaningOf(CallStates::State state);

} // namespace fusescope::analysis
