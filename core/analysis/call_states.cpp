#include "core/analysis/call_states.h"

#include "core/analysis/scope.h"

namespace fusescope::analysis {
namespace {

using State = CallStates::State;

struct Words {
    const char* name;
    const char* meaning;
};

/// In the order of State.
constexpr std::array<Words, 10> words{{
    {"profiling", "It ran op by op, recording the shapes and dtypes that it saw."},
    {"optimizing", "It ran the passes before running the result, and compiled no kernel."},
    {"compiling", "It ran the passes and compiled fusion groups before running them."},
    {"fused", "Its guards passed, and it ran the optimized graph with its fusion groups."},
    {"unfused", "It ran no fusion group."},
    {"guard failed", "A guard failed, so its fallback ran op by op and was profiled afresh."},
    {"fallback", "A guard failed, so its fallback ran, with no fusion group."},
    {"fused in fallback", "A guard failed, and its fallback had been specialized for these inputs."},
    {"raised", "The model raised an exception."},
    {"step", "A step of the imported trace."},
}};

State stateOf(const profiler::Call& call, bool guardFailed) {
    if (!call.error.empty())
        return State::Raised;
    if (call.groupsCompiled > 0)
        return State::Compiling;
    if (call.profiled)
        return guardFailed ? State::GuardFailed : State::Profiling;
    if (call.optimized)
        return State::Optimizing;
    if (guardFailed)
        return call.groupsRun > 0 ? State::FusedFallback : State::Fallback;
    return call.groupsRun > 0 ? State::Fused : State::Unfused;
}

} // namespace

CallStates::CallStates(const profiler::Run& run) {
    const auto& calls = run.trace.calls;
    const bool imported = run.device == profiler::Device::Imported;
    while (failures_.size() < calls.size())
        failures_.add({});
    for (const profiler::GuardOutcome& outcome : run.trace.guardOutcomes)
        if (outcome.failures > 0 && calls.has(outcome.call))
            failures_[outcome.call].push_back(&outcome);
    for (profiler::CallId call = 1; call <= calls.size(); ++call)
        states_.add(imported ? State::Step : stateOf(calls[call], !failures_[call].empty()));
    // A call that raised says nothing about the plan.
    const profiler::CallId last =
        calls.size() - (!calls.empty() && !calls[calls.size()].error.empty() ? 1 : 0);
    for (profiler::CallId call = last; !imported && call > 0 && isSteady(calls[call]); --call)
        settledAt_ = call;
}

const char* nameOf(State state) {
    return words.at(static_cast<std::size_t>(state)).name;
}

const char* meaningOf(State state) {
    return words.at(static_cast<std::size_t>(state)).meaning;
}

} // namespace fusescope::analysis
