#pragma once

#include "sessions/session.h"

namespace fusescope::sessions {

/// One of the session's runs as GitHub's Markdown, short enough for an issue. Text from the model stays text.
std::string markdownSummary(const Session& session, const profiler::Run& run);

/// "aten::sin at model.py:14", "300 µs from 1.20 ms"
std::string subjectOf(const profiler::Run& run, const profiler::Note& note);

} // namespace fusescope::sessions
