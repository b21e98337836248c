#pragma once

#include "sessions/session.h"

#include <ostream>

namespace fusescope::reports {

/// One offline HTML page of every run, or of one, counted from 1: see docs/sharing.md. Its size is bounded,
/// and it lists what that left out.
void exportPage(const sessions::Session& session, std::ostream& out, int onlyRun = 0);

} // namespace fusescope::reports
