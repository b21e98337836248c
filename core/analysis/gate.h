#pragma once

#include "core/analysis/session_diff.h"

#include <set>
#include <span>

/// Whether B may pass beside A: see docs/compare.md.
namespace fusescope::analysis {

/// What --fail-on can name.
inline constexpr std::string_view gateCounts = "launches|waits|breaks|recompilations";

struct Gate {
    std::optional<double> percent; ///< By which a call may be slower.
    std::set<std::string> counts;  ///< Of `gateCounts`, those that may not grow.

    bool isOn() const { return percent || !counts.empty(); }
};

/// In sentences. B passes only if both are empty.
struct Ruling {
    std::vector<std::string> regressions;
    std::vector<std::string> doubts; ///< What could not be judged.
};

Ruling judge(const run::Run& a, const run::Run& b, const SessionDiff& diff, const Gate& gate);

struct RunPairs {
    std::vector<std::pair<std::size_t, std::size_t>> pairs; ///< In A's order.
    std::vector<std::string> lone;                          ///< A sentence for each side that has others.
};

/// Ranks with ranks and variants with variants. Sessions with nothing in common have their first runs paired.
RunPairs pairRuns(std::span<const run::Run> a, std::span<const run::Run> b);

/// "rank 1", "frozen+fp16", "run 2"
std::string nameAmongRuns(std::span<const run::Run> runs, std::size_t position);

} // namespace fusescope::analysis
