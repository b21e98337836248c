#pragma once

#include "core/analysis/facts/scope.h"
#include "core/analysis/facts/work_kinds.h"

#include <array>
#include <string>
#include <vector>

namespace fusescope::analysis {

/// Nanoseconds for each part. They add up to the wall time of the stretch that they are of.
struct Shares {
    std::array<std::int64_t, partCount> ns{};

    std::int64_t& operator[](Part part) { return ns.at(static_cast<std::size_t>(part)); }
    std::int64_t operator[](Part part) const { return ns.at(static_cast<std::size_t>(part)); }
    Shares& operator+=(const Shares& more);
    std::int64_t totalNs() const;
    std::int64_t computingNs() const;
    double shareOf(std::int64_t time) const;
    /// Those that have any time, the largest first.
    std::vector<Part> largest() const;
};

/// Where a run's time went, on each GPU or else on the CPU. It is empty for a preview, whose times are no
/// GPU's.
struct Breakdown {
    static constexpr std::int64_t cpu = -1;

    /// A program's step, a call or a profiler's step that has a timeline.
    struct Step {
        run::CallId call = 0;
        std::int64_t start = 0;
        std::int64_t end = 0;
        bool isWarmUp = false;
        std::string oddity;   ///< How it differs from a usual step, if it does.
        run::StepId step = 0; ///< Where the run has steps. `call` is then the first in it, if any is.
        std::int64_t recordingNs = 0;
    };
    struct Device {
        std::int64_t index = cpu;
        Shares whole;  ///< From its first work to its last.
        Shares judged; ///< The same without warm-up, and without the time between a capture's calls.
        std::vector<Shares> steps;

        std::string name() const;
    };

    explicit Breakdown(const run::Run& run);

    /// Of a scope's steps.
    Shares sumOver(const Device& device, const Scope& scope) const;
    /// The one for which these parts are the largest share, or null.
    const Device* worstIn(std::initializer_list<Part> parts) const;
    /// A sentence or two on the first device, or on why nothing can be said.
    std::string headline() const;

    std::vector<Step> steps;
    std::vector<Device> devices;
    bool isTooShort = false;
    bool isAllWarmUp = false; ///< Then `judged` is of the last step.
};

/// "ProfilerStep#5", "Call 3"
std::string stepName(const run::Run& run, run::CallId call);

/// The events behind one part in a stretch of time. For idle time that no event accounts for, the launches
/// that end it.
std::vector<run::EventId> eventsOfPart(const run::Run& run, std::int64_t device, Part part, std::int64_t from,
                                       std::int64_t to);

} // namespace fusescope::analysis
