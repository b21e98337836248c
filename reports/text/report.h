#pragma once

#include "sessions/session.h"

#include <ostream>

namespace fusescope::reports {

/// A short summary for people.
void printReport(const run::Run& run, std::ostream& out);
/// Only the findings that say why the last call raised.
void printFailures(const run::Run& run, std::ostream& out);

/// The variants of `fusescope compare`, side by side.
void printComparison(const sessions::Session& session, std::ostream& out);

} // namespace fusescope::reports
