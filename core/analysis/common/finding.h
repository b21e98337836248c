#pragma once

#include "core/analysis/estimate/estimated.h"
#include "core/analysis/facts/remedy.h"
#include "core/run/overrides.h"
#include "core/run/run.h"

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
    std::int64_t titleNs = 0; ///< A time that the title states, which is then not repeated as the stake.
    /// In one steady call. The virtual GPU has no times, so there this is what is at stake.
    double launches = 0;
    /// The model raises or answers wrongly because of it, which matters more than any time.
    bool isFailure = false;

    ir::PlanId plan = 0;           ///< The plan that holds the first node.
    std::vector<ir::NodeId> nodes; ///< Its places, the most important first.
    run::CallId call = 0;
    run::EventId event = 0; ///< The clearest example on the timeline.
    run::Setting setting;   ///< Where the advice is one.
    /// Where findings of one code have different causes, what tells them apart across runs.
    std::string cause;
    /// Much of every step runs eagerly because of it, which matters more than a time that is spent once.
    bool leavesMuchEager = false;
    Remedy remedy;    ///< Where the run can be replayed with it, that gives the stake.
    Estimated saving; ///< In a preview, the most that one step or call could gain.
};

using Findings = std::vector<Finding>;

} // namespace fusescope::analysis
