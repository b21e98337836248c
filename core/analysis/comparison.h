#pragma once

#include "core/analysis/facts/estimate.h"
#include "core/run/run.h"

#include <optional>
#include <span>

namespace fusescope::analysis {

enum class Verdict { Untimed, Baseline, Faster, Slower, WithinNoise };

/// One run of a comparison. What could not be measured is empty.
struct VariantSummary {
    std::string name;
    std::string problem; ///< Why it has no figures: it failed, or needs a GPU.
    std::optional<std::int64_t> warmUpNs;
    std::optional<Estimate> steadyNs;
    std::optional<Estimate> speedUp; ///< Over the first run, round by round.
    Verdict verdict = Verdict::Untimed;
    int groups = 0;                 ///< Run by a settled call.
    std::optional<double> launches; ///< In a settled call.
    std::optional<std::int64_t> peakBytes;
    std::optional<double> tensorCoreShare; ///< Of kernel time.
    std::optional<double> largestError;
    bool isWrong = false; ///< Fusion or a CUDA graph changes its results by more than rounding.
};

struct Comparison {
    std::vector<VariantSummary> variants; ///< One for each run, in order.
    /// The fastest, if it beats the baseline beyond noise; of those that tie with it, the one with fewest
    /// changes.
    std::optional<std::size_t> winner;
    std::string conclusion; ///< A sentence or two, also when there is no winner.
};

/// Whether these runs are the variants of `fusescope compare`.
bool isComparison(std::span<const run::Run> runs);
Comparison compareVariants(std::span<const run::Run> runs);

/// "faster", "slower", "within noise", "baseline" or "not timed".
std::string_view nameOf(Verdict verdict);

} // namespace fusescope::analysis
