#pragma once

#include "sessions/session.h"

namespace fusescope::reports {

/// One of the session's runs as GitHub's Markdown, short enough for an issue. Text from the model stays text.
std::string markdownSummary(const sessions::Session& session, const run::Run& run);

/// "aten::sin at model.py:14", "300 µs from 1.20 ms"
std::string subjectOf(const run::Run& run, const run::Note& note);

} // namespace fusescope::reports
