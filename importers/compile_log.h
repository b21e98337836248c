#pragma once

#include "core/run/run.h"

#include <filesystem>
#include <optional>

namespace fusescope::importers {

/// Makes a run of the folder that python/fusescope/log.py wrote, however abruptly that ended. It has no name,
/// frontend or origin yet. Empty if nothing was written.
std::optional<run::Run> readCompileLog(const std::filesystem::path& folder);

} // namespace fusescope::importers
