#pragma once

#include "core/run/run.h"

#include <optional>
#include <string>
#include <vector>

namespace fusescope::analysis {

/// What one call asked of a GPU, real or virtual.
struct Launches {
    std::int64_t kernels = 0;
    std::int64_t waits = 0; ///< Times that the host needs a value from the GPU before it can go on.
    /// A preview counts a library call as one launch, and the library may make more.
    bool isEstimate = false;

    /// "12 launches", "about 174 launches and 2 waits for the GPU"
    std::string inWords() const;
};

/// The API calls in which an op waited for the GPU. A wait outside every op is a measurement's own, and
/// one after a recording's last call is the program's ending, such as saving the model.
std::vector<run::EventId> waitsInOps(const run::Run& run);

/// By CallId. Nothing for a call with no timeline, and for every call of a run on the CPU.
std::vector<std::optional<Launches>> launchesByCall(const run::Run& run);
/// Those of the last steady call.
std::optional<Launches> settledLaunches(const run::Run& run);
/// For a recording: each function's usual steady call, with the eager code after it. The most come first.
std::vector<std::pair<std::string, Launches>> launchesByFunction(const run::Run& run);

} // namespace fusescope::analysis
