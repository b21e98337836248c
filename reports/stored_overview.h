#pragma once

#include "core/analysis/common/finding.h"
#include "sessions/excerpt.h"

#include <filesystem>
#include <string>
#include <vector>

namespace fusescope::reports {

/// What is said of a whole run, kept in its file for a window that reads only a part of the events.
struct StoredOverview {
    /// Throws UserError if it does not fit the run.
    StoredOverview(const sessions::Excerpt& excerpt, const run::Run& run);

    std::vector<std::string> headlines;
    analysis::Findings findings;
};

/// sessions::writeSession(), with an overview of each run that is too large to open whole.
void writeWithOverviews(const sessions::Session& session, const std::filesystem::path& path);

} // namespace fusescope::reports
