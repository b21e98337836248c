#pragma once

#include "core/inputs/capture_settings.h"
#include "core/profiler/run.h"

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>

namespace fusescope::sessions {

struct CaptureRequest {
    inputs::CaptureSettings settings;
    std::vector<std::string> inputs; ///< One spec for each set of calls. Empty: inferred.
    std::optional<int> runs;         ///< For each set. Empty: until the plan settles, then enough to time it.
    double timeoutSeconds = 0;       ///< For the whole capture. 0: none.
    /// Whether to compare results with an unoptimized run's. True: every call's, however long that takes.
    /// Empty: those of the calls that differ, within a time limit.
    std::optional<bool> verify;
    std::filesystem::path expect; ///< Outputs saved elsewhere, to compare with.
    std::filesystem::path saveIo; ///< A folder for the first call's inputs and outputs.
    /// Makes it a comparison, with one run for each, and "unoptimized" first whether or not it is named.
    std::vector<std::string> variants;
    std::string remote;   ///< A host for ssh to capture on. Files that are not here are looked for there.
    std::string launcher; ///< A shell command that capture is started through, such as "srun -G1".
    std::string remoteFusescope; ///< The shell command that is Fusescope there. Empty: the usual one.
    std::filesystem::path output;
    bool operator==(const CaptureRequest&) const = default;
};

/// All are optional, and are called on the thread that called capture().
struct CaptureCallbacks {
    std::function<void(const std::string& text)> progress;
    /// The saved graph, modules, sources and methods are in this session file. The worker waits until the
    /// callback returns; the file is gone afterwards.
    std::function<void(const std::filesystem::path& session)> graphSaved;
    std::function<void(const std::string& spec, const std::string& reason)> inputsInferred;
    /// What the model and PyTorch print. Without this callback it goes to standard error.
    std::function<void(std::string_view text)> printed;
};

struct CaptureResult {
    profiler::Outcome outcome = profiler::Outcome::Completed;
    std::string error; ///< Why it did not complete.
    /// Whether the request's output is this capture's session. Only a capture that ended before the model
    /// had loaded can have none.
    bool written = true;
};

/// Runs a worker to its end, blocking meanwhile; `cancel` may be set from another thread or a signal handler.
/// Throws UserError, having written nothing, for an unusable model, a wrong spec, inputs that cannot be
/// inferred, or a missing worker or PyTorch.
CaptureResult capture(const CaptureRequest& request, const CaptureCallbacks& callbacks,
                      const std::atomic<bool>& cancel);

/// The `fusescope capture` command that makes the same request, quoted for a shell.
std::string commandLine(const CaptureRequest& request);

} // namespace fusescope::sessions
