#pragma once

#include "capture/protocol/job.h"

/// Capture on another machine. `fusescope serve` is started there, through ssh or a launcher, and the two
/// talk over its standard streams. With both, the host's Fusescope is in turn the launcher's client, so that
/// it can withdraw a job that is still queued.
///
///     From the server                            From the client
///     {"hello":VERSION}
///                                                {"request":{...},"offers":[...],"graph":BOOL,"replaces":BOOL}
///     {"wanted":[OFFER...]}
///                                                those offers' files, then {"start":true}
///     {"progress":TEXT}, {"printed":TEXT},       {"cancel":true}
///     {"inferred":SPEC,"reason":TEXT}, the graph
///     --save-io's files, the session
///     {"outcome":N,"why":TEXT,"written":BOOL}    or, at any time, {"refused":TEXT}
namespace fusescope::capture {

/// capture::capture() for a request with a host or a launcher. The session arrives in the job's partial file.
CaptureResult captureElsewhere(const Job& job);

using Capturer = CaptureResult (*)(const run::Request&, const CaptureCallbacks&, const std::atomic<bool>&);
/// `fusescope serve`: one capture for the client on standard input and output. `interrupted` cancels it.
void serve(Capturer capturer, const std::atomic<bool>& interrupted);

} // namespace fusescope::capture
