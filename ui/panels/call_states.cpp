#include "ui/panels/call_states.h"

namespace fusescope::ui {
namespace {

using State = CallStates::State;

Role roleOf(State state) {
    switch (state) {
    case State::Profiling:
        return Role::Profile;
    case State::Fused:
        return Role::Group;
    case State::GuardFailed:
        return Role::Guard;
    case State::Fallback:
    case State::FusedFallback:
        return Role::Fallback;
    default:
        return Role::Op;
    }
}

bool isExecutorWork(State state) {
    return state == State::Optimizing || state == State::Compiling;
}

} // namespace

QString CallStates::name(State state) {
    return analysis::nameOf(state);
}

QString CallStates::meaning(State state) {
    return analysis::meaningOf(state);
}

QIcon CallStates::icon(State state) {
    if (state == State::Raised)
        return Theme::icon("warning", &Colors::removed);
    return isExecutorWork(state) ? Theme::icon("settings", &Colors::compile) : theme().icon(roleOf(state));
}

RoleColors CallStates::colors(State state) {
    if (state != State::Raised && !isExecutorWork(state))
        return theme().colors(roleOf(state));
    const Colors& all = theme().colors();
    const QColor stroke = state == State::Raised ? all.removed : all.compile;
    return {blend(all.base, stroke, 0.15), stroke, blend(stroke, all.text, 0.4)};
}

} // namespace fusescope::ui
