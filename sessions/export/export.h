#pragma once

#include "sessions/session.h"

#include <ostream>

namespace fusescope::sessions {

/// One run in the Trace Event Format, as PyTorch's profiler writes it: Perfetto and importTraces() read it.
void exportChromeTrace(const profiler::Run& run, std::ostream& out);

/// One row for each event of each run, or of one run, counted from 1.
void exportCsv(const Session& session, std::ostream& out, int onlyRun = 0);

} // namespace fusescope::sessions
