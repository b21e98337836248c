#pragma once

#include "capture/interface/capture.h"

#include <atomic>
#include <chrono>
#include <functional>
#include <iostream>

namespace fusescope::capture {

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
