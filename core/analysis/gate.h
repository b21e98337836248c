#pragma once

#include "core/analysis/footprint.h"
#include "core/analysis/session_diff.h"

#include <map>
#include <span>

/// Whether B may pass beside A: see docs/compare.md.
namespace fusescope::analysis {

struct Gate {
    std::optional<double> percent; ///< By which a call may be slower.
    /// What may not grow, each with the percentage by which it may.
    std::map<Footprint::Measure, double> limits;

    bool isOn() const { return percent || !limits.empty(); }
    /// One of --fail-on's words: "launches", "memory:5". Throws UserError.
    void add(std::string_view limit);
};

/// In sentences. B passes only if both are empty.
struct Ruling {
    std::vector<std::string> regressions;
    std::vector<std::string> doubts; ///< What could not be judged.
    std::vector<Footprint::Measure> exceeded;
};

Ruling judge(const run::Run& a, const run::Run& b, const SessionDiff& diff, const Gate& gate);
/// By the gate's limits alone.
Ruling judge(const Footprint& a, const Footprint& b, const Gate& gate);

struct RunPairs {
    std::vector<std::pair<std::size_t, std::size_t>> pairs; ///< In A's order.
    std::vector<std::string> lone;                          ///< A sentence for each side that has others.
};

/// Ranks with ranks and variants with variants. Sessions with nothing in common have their first runs paired.
RunPairs pairRuns(std::span<const run::Run> a, std::span<const run::Run> b);

/// "rank 1", "frozen+fp16", "run 2"
std::string nameAmongRuns(std::span<const run::Run> runs, std::size_t position);

} // namespace fusescope::analysis
