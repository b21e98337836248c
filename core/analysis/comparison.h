#pragma once

#include "core/analysis/estimate/estimated.h"
#include "core/analysis/facts/estimate.h"
#include "core/analysis/facts/launches.h"
#include "core/analysis/facts/warm_up.h"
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
    /// In a preview: a call on its GPU, or the host's floor where that is longer.
    std::optional<Estimated> estimate;
    int groups = 0;                   ///< Run by a settled call.
    std::optional<Launches> launches; ///< In a settled call.
    std::optional<WarmUp> warmUp;     ///< As its recorded calls went through it.
    std::optional<std::int64_t> compileNs;
    std::optional<std::int64_t> paysAfter; ///< Calls, until what it gains has made up for its longer warm-up.
    std::string explanation;               ///< Where it gains or loses against the baseline.
    std::optional<std::int64_t> peakBytes;
    std::string memoryChange; ///< The tensors that make its peak differ from the baseline's, if it does.
    std::optional<double> tensorCoreShare; ///< Of the time of the kernels for which that is known.
    double tensorCoresUnknown = 0;         ///< The share of kernel time for which it is not.
    std::optional<double> largestError;
    bool isWrong = false; ///< Its compiler or its CUDA graph changes its results by more than rounding.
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
