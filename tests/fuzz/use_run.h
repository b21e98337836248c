#pragma once

#include "core/run/run.h"

#include <filesystem>

namespace fusescope::fuzz {

/// A file with these bytes. The next call replaces it, and it is removed when the process ends.
const std::filesystem::path& scratchFile(std::string_view bytes);

/// Does with a run that a reader accepted what a user would do next: reports, IR text, diffs and exports.
void useRun(const run::Run& run);

} // namespace fusescope::fuzz
