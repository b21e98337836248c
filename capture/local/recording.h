#pragma once

#include "capture/protocol/job.h"

/// The parts of capture::capture(). Each runs its own workers, all against one deadline.
namespace fusescope::capture {

/// Makes the request's calls, and leaves their session in `file`.
CaptureResult record(const Job& job, const std::filesystem::path& file);

/// Whether the request names --verify, --expect or --save-io, and so fails if they cannot be done.
bool asksForChecks(const run::Request& request);
/// Checks a completed run's results as the request says, and adds what that finds to the run.
void checkResults(const Job& job, run::Run& run);
/// Makes the calls of a run that raised again with less optimization, and notes which setting lets them
/// through.
void checkRaising(const Job& job, run::Run& run);

/// Records, checks and times each variant, and writes the request's output.
CaptureResult compare(const Job& job);

} // namespace fusescope::capture
