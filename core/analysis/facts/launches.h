#pragma once

#include "core/analysis/sums/scope.h"

#include <optional>
#include <string>
#include <vector>

namespace fusescope::analysis {

/// What one call or step asked of a GPU, real or virtual.
struct Launches {
    std::int64_t kernels = 0;
    std::int64_t waits = 0; ///< Times that the host needs a value from the GPU before it can go on.
    /// A preview counts a library call as one launch, and the library may make more.
    bool isEstimate = false;
    std::int64_t compiled = 0; ///< The kernels that are of compiled graphs.

    /// "12 launches", "about 174 launches and 2 waits for the GPU"
    std::string inWords() const;
};

/// By CallId. Nothing for a call with no timeline, and for every call of a run on the CPU.
std::vector<std::optional<Launches>> launchesByCall(const run::Run& run);
/// By StepId, likewise.
std::vector<std::optional<Launches>> launchesByStep(const run::Run& run);
/// The one of a scope's steps that is in the middle by its launches, and then by its time.
run::StepId typicalStep(const run::Run& run, const Scope& scope);
/// A typical steady step, or else the last steady call. For a trace with neither, all of it.
Scope settledScope(const run::Run& run);
/// Of that step or call.
std::optional<Launches> settledLaunches(const run::Run& run);
/// A steady step of each run, with the same inputs if any two have them.
std::pair<Scope, Scope> likeSettledSteps(const run::Run& a, const run::Run& b);
/// For a recording: a typical step of each kind, or else each function's usual steady call, with the eager
/// code after it. The most come first.
std::vector<std::pair<std::string, Launches>> launchesByFunction(const run::Run& run);

/// One line's part of the launches and waits.
struct LaunchPlace {
    std::string place;        ///< "model.py:14", or else what is known of it.
    std::string what;         ///< "aten::mm, aten::add"
    ir::NodeId node = 0;      ///< The first there.
    run::EventId example = 0; ///< A wait, if it has any.
    Launches launches;
};

/// Of the step or call that settledLaunches() counts, to which they add up. Waits come first, then the most
/// launches.
std::vector<LaunchPlace> launchPlaces(const run::Run& run);

} // namespace fusescope::analysis
