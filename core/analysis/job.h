#pragma once

#include "core/analysis/facts/breakdown.h"
#include "core/analysis/job/collectives.h"
#include "core/analysis/job/divergence.h"
#include "core/analysis/job/stall.h"

namespace fusescope::analysis {

/// What concerns a session's runs together. It is worked out once, and each run's Overview draws on it. The
/// runs must outlive it.
struct Job {
    struct Rank {
        const run::Run* run = nullptr;
        /// Each device's name and Breakdown::Device::judged.
        struct Device {
            std::string name;
            std::int64_t index = 0;
            Shares shares;
        };
        std::vector<Device> devices;
        std::vector<std::int64_t> stepsNs; ///< Of its steady steps.
    };

    explicit Job(std::span<const run::Run> all);

    /// It did not arrive at the collective that the job hangs in.
    bool isMissing(const run::Run& run) const;
    /// A clause, or nothing for a rank that did not hang or fail.
    std::string placeOf(const run::Run& run) const;
    /// Where the ranks of a job that hung or failed were, with like ones together. The missing come first.
    std::vector<std::pair<std::vector<int>, std::string>> places() const;

    std::span<const run::Run> runs;
    Collectives collectives;
    std::vector<Rank> ranks; ///< Empty unless the runs are several ranks of one job.
    std::optional<Stall> stall;
    std::vector<Divergence> divergences;
    Findings findings; ///< Those of the job as a whole, which each rank's Overview has too.
};

/// Which of a job's ranks is like most others, and how the rest differ from it.
struct RankDifferences {
    struct Odd {
        const run::Run* run = nullptr;
        std::vector<std::string> reasons; ///< Clauses: "computes for 49%, not 98%".
    };

    /// The job must have ranks.
    explicit RankDifferences(const Job& job);

    const run::Run* usual = nullptr;
    std::vector<Odd> odd; ///< One that failed or is waited for first, and then those with most reasons.
};

/// Works out whatever the reports and the window ask of a large session, so that writeSession() stores it. A
/// small session is left alone.
void prepareSums(std::span<const run::Run> runs);

} // namespace fusescope::analysis
