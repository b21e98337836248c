#include "ui/widgets/call_looks.h"

namespace fusescope::ui {
namespace {

Role roleOf(CallState state) {
    switch (state) {
    case CallState::Profiling:
        return Role::Profile;
    case CallState::Fused:
    case CallState::FusedFallback:
        return Role::Group;
    case CallState::GuardFailed:
    case CallState::Recompiling:
        return Role::Guard;
    case CallState::Fallback:
    case CallState::MostlyEager:
        return Role::Fallback;
    default:
        return Role::Op;
    }
}

bool isExecutorWork(CallState state) {
    return state == CallState::Optimizing || state == CallState::Compiling ||
           state == CallState::RecordingGraph;
}

} // namespace

QIcon iconOf(CallState state) {
    if (state == CallState::Raised)
        return Theme::icon("warning", &Colors::removed);
    return isExecutorWork(state) ? Theme::icon("settings", &Colors::compile) : theme().icon(roleOf(state));
}

RoleColors colorsOf(CallState state) {
    if (state != CallState::Raised && !isExecutorWork(state))
        return theme().colors(roleOf(state));
    const Colors& all = theme().colors();
    const QColor stroke = state == CallState::Raised ? all.removed : all.compile;
    return {blend(all.base, stroke, 0.15), stroke, blend(stroke, all.text, 0.4)};
}

} // namespace fusescope::ui
