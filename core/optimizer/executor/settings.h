#pragma once

#include "core/optimizer/machine/machine.h"
#include "core/run/request.h"

namespace fusescope::optimizer {

/// Applies the settings to this process's LibTorch, fills in its defaults, and returns the strategy's total
/// depth. Throws UserError if the machine cannot do what they ask.
int configureExecutor(run::Settings& settings, const Machine& machine);

} // namespace fusescope::optimizer
