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
    std::int64_t sampledEvents = 0; ///< If not 0, it is of only so many events from the middle of the run.
};

/// sessions::writeSession(), with an overview of each run that is too large to open whole.
void writeWithOverviews(const sessions::Session& session, const std::filesystem::path& path);
/// An overview is then of a sample, so that memory stays flat. Returns the number of events.
std::int64_t writeWithOverviews(std::vector<sessions::StreamedRun>& runs, const std::filesystem::path& path);

} // namespace fusescope::reports
