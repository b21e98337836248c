#pragma once

#include "core/run/request.h"
#include "core/run/run.h"

#include <atomic>
#include <chrono>
#include <functional>
#include <iostream>

namespace fusescope::capture {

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
    run::Outcome outcome = run::Outcome::Completed;
    std::string error; ///< Why it did not complete.
    /// Whether the request's output is this capture's session. Only a capture that ended before the model
    /// had loaded can have none.
    bool written = true;
};

/// A request under way. All its workers run against one deadline.
struct Job {
    run::Request request;
    CaptureCallbacks callbacks;
    const std::atomic<bool>& cancel;
    std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
    /// Where workers keep what they compile. Each has a folder of its own unless this is set.
    std::filesystem::path scratch;
    /// The locked file that will become the request's output. TorchScript's worker commits to it as it goes.
    std::filesystem::path partial;
    std::vector<std::string> commandPrefix; ///< What workers are started through.

    void report(const std::string& text) const {
        if (callbacks.progress)
            callbacks.progress(text);
    }
    /// Unlike progress, this stays on the screen.
    void print(std::string_view text) const {
        if (callbacks.printed)
            callbacks.printed(text);
        else
            std::cerr << text << std::flush;
    }
};

} // namespace fusescope::capture
