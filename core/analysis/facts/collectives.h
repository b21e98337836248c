#pragma once

#include "core/run/run.h"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fusescope::analysis {

/// "rank 3", or the run's name where it has none.
std::string rankName(const run::Run& run);

/// The collectives of several ranks, matched. A collective ends on all ranks together, so the rank on which
/// it is shortest came last, and the others' further time is their wait. That needs no common clock.
struct Collectives {
    struct Rank {
        std::string name; ///< "rank 1", "GPU 1"
        std::size_t run = 0;
        std::int64_t waitedNs = 0;
        std::int64_t causedNs =
            0; ///< The longest waits of the others, over the collectives to which it came last.
        int cameLast = 0;
    };
    struct Match {
        std::string name;
        std::size_t last = 0;
        std::int64_t waitNs = 0; ///< The longest.
    };

    /// Each GPU of each run that has collectives is a rank.
    explicit Collectives(std::span<const run::Run> runs);
    /// Empty with fewer than two ranks.
    std::string inWords() const;

    std::vector<Rank> ranks;
    std::vector<Match> matches;
    std::int64_t unmatched = 0;           ///< The most that any rank has beside those.
    std::optional<std::size_t> straggler; ///< The rank that causes most of the waiting, if that matters.
};

} // namespace fusescope::analysis
