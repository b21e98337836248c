#pragma once

#include "capture/local/virtual_gpu.h"
#include "capture/protocol/job.h"
#include "core/support/child_process.h"
#include "sessions/session.h"

/// Recording a program that is not ours. Its processes leave logs in a folder, of which a session is made
/// afterwards.
namespace fusescope::capture {

/// The command as it must be started: without values, so that it can change no file.
std::vector<std::string> recordedCommandLine(std::vector<std::string> command,
                                             const std::filesystem::path& folder,
                                             const RecordOptions& options);

/// What the command must be started with.
std::map<std::string, std::string> recordingEnvironment(const std::filesystem::path& folder,
                                                        const RecordOptions& options);

/// A file that tells a recording's folder from any other. It holds the overrides, one to a line.
inline constexpr auto recordingMarker = "fusescope-recording";

/// "40 steps, 1,200 calls"
std::string countsInWords(std::int64_t steps, std::int64_t calls);

/// "40 steps, 1,200 calls in 2 processes"
std::string recordingProgress(const std::filesystem::path& folder);

/// How a run ends whose command ended so.
CaptureResult resultOf(ChildProcess::Exit exit);

/// A run for each compiler in each process. What could not be recorded is told through `printed`. Throws
/// UserError if that is everything.
sessions::Session collectRecording(const std::filesystem::path& folder, const CaptureResult& result,
                                   const CaptureCallbacks& callbacks);

} // namespace fusescope::capture
