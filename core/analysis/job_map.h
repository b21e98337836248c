#pragma once

#include "core/analysis/job.h"

namespace fusescope::analysis {

/// A job's ranks by its steps, in one measure, with like ranks folded into one row.
struct JobMap {
    enum class Measure { Time, Waiting, Memory };

    struct Row {
        std::string label;             ///< "Ranks 0-6"
        std::vector<std::size_t> runs; ///< The first stands for them all.
        std::vector<double> cells;     ///< The mean, for each step. Negative where none of them has it.
    };
    struct Step {
        std::string name;
        std::map<std::size_t, std::pair<std::int64_t, std::int64_t>> spans; ///< On each run's own clock.
    };

    JobMap(const Job& job, Measure of);

    std::string cellInWords(double cell) const;

    Measure measure;
    std::vector<Step> steps; ///< The first 200 that have a timeline, past warm-up.
    std::vector<Row> rows;   ///< Those of fewest ranks first.
};

/// What one rank's device did in a stretch of its time, for the timeline that ranks share.
struct RankLane {
    struct Bar {
        run::EventId event = 0;
        std::int64_t start = 0; ///< These two are on the first rank's clock.
        std::int64_t end = 0;
        run::NameId name = 0;
        Part part = Part::OtherKernels;
    };

    /// The times are on the first rank's clock.
    RankLane(const Job& job, std::size_t position, std::int64_t from, std::int64_t to);

    std::size_t run;
    std::vector<Bar> bars; ///< Kernels and copies, or on the CPU the outermost ops; and collectives.
};

/// A run's times plus this are on the first rank's clock.
std::int64_t shiftOf(const Job& job, std::size_t run);

} // namespace fusescope::analysis
