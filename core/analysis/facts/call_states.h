#pragma once

#include "core/run/run.h"

#include <map>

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
        Recompiling,
        RecordingGraph,
        Raised,
        Step,
        Eager, ///< These two are only of steps.
        MostlyEager
    };

    /// Consecutive calls with the same inputs, which did the same.
    struct Span {
        run::CallId first = 0;
        run::CallId last = 0;
        State state = State::Unfused;
        std::int64_t medianNs = 0;
        std::string what; ///< "optimized; compiled 1 group"

        /// "3", "3-7"
        std::string numbers() const;
    };

    explicit CallStates(const run::Run& run);

    State of(run::CallId call) const { return states_[call]; }
    /// The call from which on nothing is profiled or compiled again; 0 if the last one still is.
    run::CallId settledAt() const { return settledAt_; }
    /// In the order they failed.
    const std::vector<const run::GuardOutcome*>& failures(run::CallId call) const { return failures_[call]; }
    /// "size 0 of x was 12, not 8". Of all the guards that failed, it is the one behind a recompilation.
    /// Empty if none failed.
    std::string whyGuardFailed(run::CallId call) const;
    const std::vector<Span>& spans() const { return spans_; }

private:
    void findSpans(const run::Run& run);
    void joinSteadySpans(const Table<run::Call>& calls);

    std::vector<Span> spans_;
    Table<State> states_;
    Table<std::vector<const run::GuardOutcome*>> failures_;
    std::map<run::CallId, std::string> causesOfRecompiling_;
    run::CallId settledAt_ = 0;
};

/// A graph from PyTorch's cache has kernels, but the session has no groups for them.
bool hasCachedGraphs(const ir::Program& program);
/// "shape [3, 4], not [2, 4]"
std::string reasonOf(const run::GuardOutcome& failure);
/// "guard failed"
const char* nameOf(CallStates::State state);
/// One sentence.
const char* meaningOf(CallStates::State state);

} // namespace fusescope::analysis
