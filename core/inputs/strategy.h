#pragma once

#include "core/inputs/capture_settings.h"

#include <string_view>

namespace fusescope::inputs {

/// Reads "static:2,dynamic:10", or PyTorch's own `[("STATIC", 2), ("DYNAMIC", 10)]`. Throws SpecError.
std::vector<StrategyStep> parseStrategy(std::string_view text);
std::string printStrategy(const std::vector<StrategyStep>& strategy);

} // namespace fusescope::inputs
