#include "ui/panels/call_states.h"

#include "core/analysis/scope.h"

namespace fusescope::ui {
namespace {

using State = CallStates::State;

struct Look {
    const char* name;
    Role role;
    const char* meaning;
};

/// In the order of State.
constexpr std::array<Look, 10> looks{{
    {"profiling", Role::Profile, "It ran op by op, recording the shapes and dtypes that it saw."},
    {"optimizing", Role::Op, "It ran the passes before running the result, and compiled no kernel."},
    {"compiling", Role::Op, "It ran the passes and compiled fusion groups before running them."},
    {"fused", Role::Group, "Its guards passed, and it ran the optimized graph with its fusion groups."},
    {"unfused", Role::Op, "It ran no fusion group."},
    {"guard failed", Role::Guard, "A guard failed, so its fallback ran op by op and was profiled afresh."},
    {"fallback", Role::Fallback, "A guard failed, so its fallback ran, with no fusion group."},
    {"fused in fallback", Role::Fallback,
     "A guard failed, and its fallback had been specialized for these inputs."},
    {"raised", Role::Op, "The model raised an exception."},
    {"step", Role::Op, "A step of the imported trace."},
}};

const Look& lookOf(State state) {
    return looks.at(static_cast<std::size_t>(state));
}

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

bool isExecutorWork(State state) {
    return state == State::Optimizing || state == State::Compiling;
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
    for (profiler::CallId call = calls.size(); !imported && call > 0 && analysis::isSteady(calls[call]);
         --call)
        settledAt_ = call;
}

QString CallStates::name(State state) {
    return lookOf(state).name;
}

QString CallStates::meaning(State state) {
    return lookOf(state).meaning;
}

QIcon CallStates::icon(State state) {
    if (state == State::Raised)
        return Theme::icon("warning", &Colors::removed);
    return isExecutorWork(state) ? Theme::icon("settings", &Colors::compile)
                                 : theme().icon(lookOf(state).role);
}

RoleColors CallStates::colors(State state) {
    if (state != State::Raised && !isExecutorWork(state))
        return theme().colors(lookOf(state).role);
    const Colors& all = theme().colors();
    const QColor stroke = state == State::Raised ? all.removed : all.compile;
    return {blend(all.base, stroke, 0.15), stroke, blend(stroke, all.text, 0.4)};
}

} // namespace fusescope::ui
