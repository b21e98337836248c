#pragma once

#include "core/run/run.h"

#include <filesystem>
#include <optional>

namespace fusescope::importers {

/// Makes a run of the folder that sessions/log/log_writer.h describes, however abruptly its writer ended.
/// Empty if nothing was written.
std::optional<run::Run> readRecordedLog(const std::filesystem::path& folder);

} // namespace fusescope::importers
