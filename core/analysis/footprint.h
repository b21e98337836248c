#pragma once

#include "core/run/run.h"

#include <array>
#include <optional>

namespace fusescope::analysis {

/// What a run asks of a GPU, in all and by line, in figures that do not depend on the machine that recorded
/// it. `diff --fail-on` judges by these alone, so that a small file of them can stand for a session.
struct Footprint {
    enum Measure { Launches, Waits, Breaks, Recompilations, Memory, Time };
    static constexpr std::size_t measureCount = Time + 1;

    struct Line {
        std::string place; ///< "model.py:14", or else an op.
        std::string code;
        std::array<double, measureCount> figures{};
    };
    struct Change {
        const Line* line = nullptr;
        double before = 0;
        double after = 0;
    };

    Footprint() = default;
    explicit Footprint(const run::Run& run);

    /// The lines here that have more of it than in `earlier`, the likeliest cause first.
    std::vector<Change> growthSince(const Footprint& earlier, Measure measure) const;

    std::string gpu; ///< That a preview stands for.
    std::string torch;
    bool isBySteps = false;
    bool isComplete = false;
    std::int64_t unjudged = 0; ///< Kernels whose work the estimate lacks.
    std::array<std::optional<double>, measureCount> totals;
    std::vector<Line> lines; ///< In order of place.
};

struct MeasureWords {
    const char* name; ///< As --fail-on takes it.
    const char* key;  ///< In JSON.
    const char* title;
};
inline constexpr std::array<MeasureWords, Footprint::measureCount> measureWords{{
    {"launches", "launches", "Launches"},
    {"waits", "waits", "Waits for the GPU"},
    {"breaks", "breaks", "Graph breaks"},
    {"recompilations", "recompilations", "Recompilations"},
    {"memory", "peak_bytes", "Peak memory"},
    {"estimate", "estimate_ns", "Estimated GPU time"},
}};

/// "12", "1.50 GiB", "~1.23 ms"
std::string formatFigure(Footprint::Measure measure, double figure);

} // namespace fusescope::analysis
