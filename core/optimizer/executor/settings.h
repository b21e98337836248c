#pragma once

#include "core/inputs/capture_settings.h"
#include "core/optimizer/machine.h"

namespace fusescope::optimizer {

/// Applies the settings to this process's LibTorch, fills in its defaults, and returns the strategy's total
/// depth. Throws UserError if the machine cannot do what they ask.
int configureExecutor(inputs::CaptureSettings& settings, const Machine& machine);

} // namespace fusescope::optimizer
