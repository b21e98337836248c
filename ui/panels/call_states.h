#pragma once

#include "core/analysis/call_states.h"
#include "ui/document.h"
#include "ui/theme.h"

namespace fusescope::ui {

/// The states of a run's calls, with their looks. A Document's index.
class CallStates : public analysis::CallStates {
public:
    using analysis::CallStates::CallStates;

    static QString name(State state);
    static QString meaning(State state);
    static QIcon icon(State state);
    static RoleColors colors(State state);
};

} // namespace fusescope::ui
