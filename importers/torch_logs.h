#pragma once

#include "core/run/run.h"

#include <string_view>

/// What PyTorch prints under TORCH_LOGS=recompiles,graph_breaks, as people paste it.
namespace fusescope::importers {

bool holdsTorchLogs(std::string_view text);

/// Its plans have no graphs. Of several ranks' lines it takes the first rank's.
run::Run runOfTorchLogs(std::string_view text);

} // namespace fusescope::importers
