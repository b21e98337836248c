#pragma once

#include "core/analysis/facts/call_states.h"
#include "ui/widgets/theme.h"

namespace fusescope::ui {

/// A call's state looks the same wherever it is shown.
using CallState = analysis::CallStates::State;

QIcon iconOf(CallState state);
RoleColors colorsOf(CallState state);

} // namespace fusescope::ui
