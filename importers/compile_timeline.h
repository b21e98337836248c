#pragma once

#include "core/run/run.h"

#include <filesystem>

namespace fusescope::importers {

/// A span of a compiler's work, on the Unix clock.
struct CompilePhase {
    std::string name;
    int depth = 0; ///< How many others it is inside.
    run::CallId call = 0;
    std::int64_t thread = 0;
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::int64_t recordingNs = 0; ///< Fusescope's part of it.
};

/// Adds the phases and the profiler's trace of each call, `call-N.json` in the folder, with every event on
/// its node. The calls' times must be on the Unix clock, and count from the first afterwards.
void addCompileTimeline(run::Run& run, const std::vector<CompilePhase>& phases,
                        const std::filesystem::path& folder);

} // namespace fusescope::importers
