#pragma once

#include "core/run/run.h"

#include <optional>
#include <string>
#include <vector>

namespace fusescope::analysis {

/// What one call asks of a GPU. On a GPU it is counted, and in preview worked out from the plan and the ops
/// that ran.
struct Launches {
    std::int64_t kernels = 0;
    std::int64_t waits = 0; ///< Times that the host needs a value from the GPU before it can go on.
    bool isEstimate =
        false; ///< It has library calls, which choose their own kernels, or copies, which may need none.

    /// "12 launches", "about 174 launches and 2 waits for the GPU"
    std::string inWords() const;
};

/// By CallId. Nothing for a call with no timeline, and for every call of a run on the CPU.
std::vector<std::optional<Launches>> launchesByCall(const run::Run& run);
/// Those of the last steady call.
std::optional<Launches> settledLaunches(const run::Run& run);

} // namespace fusescope::analysis
