#pragma once

#include "sessions/session.h"

#include <ostream>

namespace fusescope::app {

/// A short summary for people.
void printReport(const profiler::Run& run, std::ostream& out);
/// Only the findings that say why the last call raised.
void printFailures(const profiler::Run& run, std::ostream& out);

/// One of the session's runs for scripts: see docs/commands.md.
void printJsonReport(const sessions::Session& session, const profiler::Run& run, std::ostream& out);

/// The variants of `fusescope compare`, side by side.
void printComparison(const sessions::Session& session, std::ostream& out);

} // namespace fusescope::app
