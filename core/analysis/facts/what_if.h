#pragma once

#include "core/analysis/facts/breakdown.h"
#include "core/analysis/facts/replay.h"

namespace fusescope::analysis {

/// What the time that findings judge would be with a cause removed, and without the profiler. It is for a
/// trace, and for a recorded program's steps on a GPU.
class WhatIf {
public:
    static bool appliesTo(const run::Run& run, const Scope& steady);
    WhatIf(const run::Run& run, const Breakdown& breakdown, const Breakdown::Device& device,
           const Scope& steady);

    /// These are over all the judged time, of which the cause took `spentNs`.
    std::int64_t gainNs(const Remedy& remedy, std::int64_t spentNs) const;
    std::int64_t profilerNs() const; ///< How much longer it is for being profiled.

    /// Of the host's time between launches. It is measured where some steps had no timeline, and else
    /// estimated.
    double profilerShare = 0;
    Replay replay;

private:
    double scale_ = 1;
    Shares judged_;
    std::optional<Shares> replayed_; ///< Only where a trace is too long to replay whole.
};

/// A step's, from when the GPU could begin on it.
struct StepPath : CriticalPath {
    /// With `step` 0, of the whole trace. Otherwise it is a place in Breakdown::steps, from 1.
    StepPath(const run::Run& run, const Breakdown& breakdown, std::size_t step);

    std::int64_t start = 0;
    std::int64_t measuredNs = 0;
    std::int64_t replayedNs = 0;
};

/// Its place in Breakdown::steps, from 1: that of median length among those of the main kind that are past
/// warm-up. 0 without steps.
std::size_t usualStepIn(const run::Run& run, const Breakdown& breakdown);
/// The run was timed on a GPU, and the step is not too long to follow.
bool hasCriticalPath(const run::Run& run, const Breakdown& breakdown, std::size_t step);

} // namespace fusescope::analysis
