#pragma once

#include "core/analysis/job/rank_words.h"
#include "core/analysis/sums/census.h"

#include <optional>

namespace fusescope::analysis {

/// The timed collectives of several ranks, matched. The runs must outlive it.
struct Collectives {
    struct Rank {
        std::string name; ///< "rank 1", "GPU 1"
        std::size_t run = 0;
        std::int64_t device = 0;
        std::int64_t waitedNs = 0; ///< Waits that overlap count once.
        std::int64_t causedNs = 0; ///< The time in which any other rank waited because of it.
        int cameLast = 0;
        std::int64_t bubbleNs = 0; ///< In sends and receives, with nothing computed meanwhile.
        std::int64_t spanNs = 0;   ///< From its first event to its last, past warm-up.
        std::int64_t shiftNs = 0;  ///< Its times plus this are on the first rank's clock.
    };
    struct Member {
        std::size_t rank = 0;
        const Census::Collective* event = nullptr;
        bool isWarmUp = false;
        std::int64_t waitNs = 0;
    };
    /// One collective, on all of its ranks that are here.
    struct Match {
        std::size_t row = 0;
        std::vector<Member> members;
        std::size_t last = 0;    ///< The member that came last.
        std::size_t culprit = 0; ///< Its rank, or the one that it had itself been waiting for.
        std::int64_t waitNs = 0; ///< The longest.

        std::int64_t movingNs() const { return members[last].event->durationNs; }
    };
    /// The matches of one group, op and size.
    struct Row {
        std::string group; ///< Empty where the file does not say.
        std::string op;
        std::string source;
        std::int64_t ranks = 0;
        std::int64_t bytes = 0; ///< Of one; 0 where that is not known.
        std::int64_t count = 0;
        std::int64_t movingNs = 0; ///< These three are sums, each of the mean over the ranks.
        std::int64_t waitNs = 0;
        std::int64_t hiddenNs = 0;

        /// Over each rank's link, as nccl-tests counts it. 0 where the size is not known.
        double busBytesPerSecond() const;
        std::string bandwidthInWords() const;
        double hiddenShare() const;
        /// "all_reduce at train.py:14, in the default group"
        std::string inWords() const;
    };

    /// Each GPU of each run that has collectives is a rank.
    explicit Collectives(std::span<const run::Run> runs);
    /// Empty with fewer than two ranks.
    std::string inWords() const;

    std::vector<Rank> ranks;
    std::vector<Match> matches; ///< In the order of their ends.
    std::vector<Row> rows;      ///< The longest first.
    std::int64_t unmatched = 0; ///< The most that any rank has beside those.
    bool lacksGroups = false; ///< The job has several groups, and its collectives do not say which is theirs.
    std::optional<std::size_t> straggler; ///< The rank that causes most of the waiting, if that matters.
};

/// What to add to a run's times to put them on the reference's clock, where no collective ties the two.
std::int64_t shiftByClocks(const run::Run& run, const run::Run& reference);

} // namespace fusescope::analysis
