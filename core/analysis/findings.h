#pragma once

#include "core/profiler/run.h"

namespace fusescope::analysis {

/// One cause of slowness or surprise, with its evidence.
struct Finding {
    std::string code;    ///< "guard-failure": see docs/findings.md.
    std::string title;   ///< One short line.
    std::string message; ///< What was seen, in whole sentences.
    std::string advice;  ///< What to try.
    std::string source;  ///< "model.py:14" of the first place, or empty.
    /// Over the recorded calls; 0 where no time can be put on it.
    std::int64_t stakeNs = 0;
    /// The model raises or answers wrongly because of it, which matters more than any time.
    bool isFailure = false;

    ir::PlanId plan = 0;           ///< The plan that holds the first node.
    std::vector<ir::NodeId> nodes; ///< Its places, the most important first.
    profiler::CallId call = 0;
    profiler::EventId event = 0; ///< The clearest example on the timeline.
};

/// Failures first, then most time at stake, but a cause above its symptom. No time is in two findings.
std::vector<Finding> findingsOf(const profiler::Run& run);

/// "7.43 ms at stake over 8 calls". Empty if there is none, or the title has it.
std::string stakeInWords(const profiler::Run& run, const Finding& finding);

} // namespace fusescope::analysis
