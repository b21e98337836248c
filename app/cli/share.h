#pragma once

#include "app/options/command_line.h"
#include "sessions/session.h"

#include <ostream>

/// The parts of `export` that are for bug reports. Each throws UserError.
namespace fusescope::app {

/// Refuses options that contradict each other or the format.
void checkSharingOptions(const CommandLine& line);

/// Lists on standard error what went into it.
void writeBundle(const sessions::Session& session, const CommandLine& line, std::ostream& out);
void writeReproducer(const profiler::Run& run, const CommandLine& line, std::ostream& out);

} // namespace fusescope::app
