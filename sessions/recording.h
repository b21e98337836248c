#pragma once

#include "sessions/launcher.h"

#include <chrono>

/// The parts of sessions::capture(). Each runs its own workers, all against one deadline.
namespace fusescope::sessions {

class Worker;

/// A request under way.
struct Job {
    CaptureRequest request;
    CaptureCallbacks callbacks;
    const std::atomic<bool>& cancel;
    std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();

    void report(const std::string& text) const;
    /// Unlike progress, this stays on the screen.
    void print(std::string_view text) const;
    /// A worker with the model open. `role` is "record", "check" or "time"; only the first takes `output`.
    void open(Worker& worker, const char* role, const std::filesystem::path& output = {}) const;
};

/// Makes the request's calls, and leaves their session in `file`.
CaptureResult record(const Job& job, const std::filesystem::path& file);

/// Whether the request names --verify, --expect or --save-io, and so fails if they cannot be done.
bool asksForChecks(const CaptureRequest& request);
/// Checks a completed run's results as the request says, and adds what that finds to the run.
void checkResults(const Job& job, profiler::Run& run);
/// Makes the calls of a run that raised again with less optimization, and notes which setting lets them
/// through.
void checkRaising(const Job& job, profiler::Run& run);

/// Records, checks and times each variant, and writes the request's output.
CaptureResult compare(const Job& job);

} // namespace fusescope::sessions
