#pragma once

#include "sessions/launcher.h"

#include <chrono>

/// The parts of sessions::capture(). Each runs its own workers, all against one deadline.
namespace fusescope::sessions {

class Worker;

/// A request under way.
struct Job {
    CaptureRequest request;
    const CaptureCallbacks& callbacks;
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

/// Does --verify, --expect and --save-io for a completed run, and adds what they find to it.
void checkResults(const Job& job, profiler::Run& run);

/// Records, checks and times each variant, and writes the request's output.
CaptureResult compare(const Job& job);

} // namespace fusescope::sessions
