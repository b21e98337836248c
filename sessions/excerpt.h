#pragma once

#include "sessions/session.h"

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fusescope::sessions {

/// A run with more events than this gets an overview stored beside it, and the window reads it a part at a
/// time.
inline constexpr Id mostEventsReadWhole = 1'000'000;

/// These take the window no longer than its own start.
inline constexpr Id eventsInExcerpt = 100'000;

/// Which events of a run were read. The calls outside it have `timelineLeftOut`.
struct Excerpt {
    std::int64_t from = 0;
    std::int64_t to = 0;
    std::int64_t wholeFrom = 0;
    std::int64_t wholeTo = 0;
    std::int64_t wholeEvents = 0;
    std::vector<run::EventId> idsInFile; ///< Of the events that were read, which are numbered anew.
    std::string overview;

    /// 0 if that event was not read.
    run::EventId idOf(run::EventId inFile) const;
};

struct SessionInPart {
    Session session;
    std::map<std::size_t, Excerpt> excerpts; ///< By the position of the run. The other runs are whole.
};

/// As readSession(), but of each run that has an overview, only the events near that time, or else near its
/// middle.
SessionInPart readExcerpts(const std::filesystem::path& path, std::optional<std::int64_t> around);

/// One run of a packed file, with about mostEventsReadWhole of its events from the middle.
std::pair<run::Run, Excerpt> readSample(const std::filesystem::path& path, std::size_t run);

/// Adds to a file that writeSession() wrote. The text is the caller's own.
void addOverview(const std::filesystem::path& path, std::size_t run, const std::string& text);
/// Whether writeSession() would pack the run that a SessionWriter left there.
bool isWorthWritingAgain(const std::filesystem::path& path);

} // namespace fusescope::sessions
