#pragma once

#include "core/run/run.h"

#include <filesystem>
#include <optional>

namespace fusescope::importers {

/// Makes a run of the folder that sessions/log/log_writer.h describes, however abruptly its writer ended.
/// Empty if nothing was written.
/// TorchScript's log in a Python program has its steps and timelines in the log of that program, its
/// `leader`. `wasStopped`: the program raised, crashed or was killed.
std::optional<run::Run> readRecordedLog(const std::filesystem::path& folder,
                                        const std::filesystem::path& leader = {}, bool wasStopped = false);

} // namespace fusescope::importers
