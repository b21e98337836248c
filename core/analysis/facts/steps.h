#pragma once

#include "core/analysis/facts/call_states.h"
#include "core/analysis/facts/launches.h"

namespace fusescope::analysis {

/// A recorded program's steps, by themselves and by kind. It is empty for any other run, which must outlive
/// it.
struct Steps {
    struct Step {
        std::int64_t durationNs = 0;
        run::CallId firstCall = 0;
        int calls = 0;
        CallStates::State state = CallStates::State::Eager;
        std::optional<Launches> launches; ///< Nothing without a timeline, and on the CPU.
    };
    struct Kind {
        std::string_view name;
        std::int64_t count = 0;
        std::int64_t medianNs =
            0; ///< Of its steady steps, and of those with no timeline where enough have none.
        bool isProfiled = false; ///< That time has the profiler's in it.
        run::StepId typical = 0; ///< With a timeline, if any has one.
        std::optional<double> compiledShare;
    };
    /// Steps of one kind that did the same, with perhaps some of other kinds between them.
    struct Span {
        run::StepId first = 0;
        run::StepId last = 0;
        run::StepId shown = 0; ///< One with a timeline, if any has one.
        std::int64_t count = 0;
        std::int64_t medianNs = 0;
        CallStates::State state = CallStates::State::Eager;
        bool isWarmUp = false;
        bool isCutShort = false; ///< The training step in which the program was stopped.
        /// Over its steps with a timeline.
        std::optional<std::pair<Launches, Launches>> fewestAndMost;

        /// "12 launches", "12 to 32 launches and up to 1 wait for the GPU", or empty.
        std::string launchesInWords() const;
        /// "3", "3-7", "3-90 (15)"
        std::string numbers() const;
    };

    Steps(const run::Run& run, const CallStates& calls);

    /// A sentence for each of the largest kinds.
    std::vector<std::string> headlines(const run::Run& run) const;

    Table<Step> all;
    std::vector<Kind> kinds; ///< The one that takes most of the time first.
    std::vector<Span> spans;
};

/// "Step 3", or "Step 3, decode" where there are several kinds.
std::string stepTitle(const run::Trace& trace, run::StepId step, bool withKind);

} // namespace fusescope::analysis
