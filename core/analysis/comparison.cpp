#include "core/analysis/comparison.h"

#include "core/analysis/facts/kernels.h"
#include "core/analysis/facts/statistics.h"
#include "core/analysis/recipe.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace fusescope::analysis {
namespace {

using run::Run;

std::span<const std::int64_t> roundsOf(const Run& run) {
    return run.measurements.empty() ? std::span<const std::int64_t>() : run.measurements[1].roundsNs;
}

/// Round by round, so that whatever slowed a whole round cancels.
std::optional<Estimate> speedUpOver(const Run& baseline, const Run& run) {
    const auto before = roundsOf(baseline);
    const auto after = roundsOf(run);
    std::vector<double> ratios;
    for (std::size_t round = 0; round < std::min(before.size(), after.size()); ++round)
        ratios.push_back(static_cast<double>(before[round]) /
                         static_cast<double>(std::max<std::int64_t>(after[round], 1)));
    return ratios.empty() ? std::nullopt : std::optional(estimateOf(ratios));
}

Verdict verdictOn(const std::optional<Estimate>& speedUp) {
    if (!speedUp)
        return Verdict::Untimed;
    return speedUp->low > noiseFloor        ? Verdict::Faster
           : speedUp->high < 1 / noiseFloor ? Verdict::Slower
                                            : Verdict::WithinNoise;
}

void addRecordedFigures(const Run& run, VariantSummary& summary) {
    const run::Trace& trace = run.trace;
    const Scope steady = steadyCalls(trace);
    if (steady.calls.empty())
        return;
    const run::Call& last = trace.calls[steady.calls.back()];
    summary.groups = last.groupsRun;
    for (const run::MemorySample& sample : trace.memory)
        if (sample.time >= last.start && sample.time <= last.end &&
            (sample.device >= 0) == (run.device == run::Device::Cuda))
            summary.peakBytes = std::max(summary.peakBytes.value_or(0), sample.bytes);
    if (!run.gpuMeasured)
        return;
    std::int64_t launches = 0;
    double share = 0;
    for (const Statistics& row : statistics(trace, Subject::Kernels, steady)) {
        launches += row.count;
        share += tensorCoreUse(trace.names[row.name]).used == TensorCores::Yes ? row.share : 0;
    }
    summary.launches = static_cast<double>(launches) / static_cast<double>(steady.calls.size());
    summary.tensorCoreShare = share;
}

VariantSummary summarize(const Run& run, const Run& baseline) {
    VariantSummary summary{
        .name = run.setup.variant, .problem = run.error, .isWrong = !run.mismatches.empty()};
    if (run.outcome != run::Outcome::Completed || run.measurements.empty())
        return summary;
    addRecordedFigures(run, summary);
    const run::Measurement& measured = run.measurements[1];
    if (measured.largestError >= 0)
        summary.largestError = measured.largestError;
    if (measured.roundsNs.empty())
        return summary;
    summary.warmUpNs = measured.warmUpNs;
    summary.steadyNs = estimateOf({measured.roundsNs.begin(), measured.roundsNs.end()});
    summary.speedUp = speedUpOver(baseline, run);
    summary.verdict = &run == &baseline ? Verdict::Baseline : verdictOn(summary.speedUp);
    return summary;
}

std::optional<std::size_t> winnerOf(std::span<const Run> runs, const std::vector<VariantSummary>& variants) {
    std::vector<std::size_t> faster;
    for (std::size_t index = 0; index < variants.size(); ++index)
        if (variants[index].verdict == Verdict::Faster && !variants[index].isWrong &&
            std::isfinite(variants[index].largestError.value_or(0)))
            faster.push_back(index);
    if (faster.empty())
        return std::nullopt;
    std::ranges::stable_sort(faster, std::greater(),
                             [&](std::size_t index) { return variants[index].speedUp->median; });
    const Run& fastest = runs[faster.front()];
    std::erase_if(faster, [&](std::size_t index) {
        return verdictOn(speedUpOver(fastest, runs[index])) == Verdict::Slower;
    });
    return std::ranges::min(faster, {}, [&](std::size_t index) {
        return std::ranges::count_if(changesOf(runs[index]),
                                     [](const run::Change* change) { return change->name != "default"; });
    });
}

} // namespace

bool isComparison(std::span<const Run> runs) {
    return !runs.empty() && !runs.front().setup.variant.empty();
}

Comparison compareVariants(std::span<const Run> runs) {
    Comparison comparison;
    for (const Run& run : runs)
        comparison.variants.push_back(summarize(run, runs.front()));
    comparison.winner = winnerOf(runs, comparison.variants);
    if (comparison.winner) {
        const VariantSummary& best = comparison.variants[*comparison.winner];
        comparison.conclusion = concat(best.name, " wins: ", std::setprecision(3), best.speedUp->median,
                                       " times as fast as unoptimized.");
        if (best.largestError.value_or(0) > 0)
            comparison.conclusion +=
                concat(" Its results differ by up to ", std::setprecision(2), *best.largestError, '.');
    } else if (runs.front().device == run::Device::Preview) {
        comparison.conclusion =
            "A preview shows each variant's structure and errors, but not its speed. Time them "
            "with --device cuda, or with --device cpu if that is where the model will run.";
    } else if (!comparison.variants.front().steadyNs) {
        comparison.conclusion = "The baseline was not timed, so there is nothing to compare with.";
    } else {
        comparison.conclusion = "No variant with sound results is faster than unoptimized beyond noise.";
    }
    std::vector<std::string> misfused;
    std::vector<std::string> misreplayed;
    for (const Run& run : runs)
        if (!run.mismatches.empty())
            (run.mismatches[1].stage == "CUDA graph" ? misreplayed : misfused).push_back(run.setup.variant);
    for (const auto& [cause, names] :
         {std::pair("Replaying a CUDA graph", misreplayed), std::pair("Fusion", misfused)})
        if (!names.empty())
            comparison.conclusion.insert(0, concat(cause, " changes the answer in ", join(names, ", "),
                                                   "; the findings there say where. "));
    return comparison;
}

std::string_view nameOf(Verdict verdict) {
    constexpr std::array names{"not timed", "baseline", "faster", "slower", "within noise"};
    return names.at(static_cast<std::size_t>(verdict));
}

} // namespace fusescope::analysis
