#pragma once

#include "core/run/request.h"

#include <string_view>

namespace fusescope::run {

/// Reads "static:2,dynamic:10", or PyTorch's own `[("STATIC", 2), ("DYNAMIC", 10)]`. Throws SpecError.
std::vector<StrategyStep> parseStrategy(std::string_view text);
std::string printStrategy(const std::vector<StrategyStep>& strategy);

} // namespace fusescope::run
