#pragma once

#include "ui/panels/pass_choice.h"
#include "ui/widgets/picker.h"

class QMenuBar;

namespace fusescope::ui {

/// Groups, the nodes of the compared passes (by op, value, module and source line), and the trace's kernels.
/// In a session without graphs, its ops and annotations too.
std::vector<Choice> thingsToFind(Selection& selection, const PassChoice& passes);

/// Every enabled action in the menus.
std::vector<Choice> commandsIn(const QMenuBar& menus);

} // namespace fusescope::ui
