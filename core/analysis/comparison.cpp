#include "core/analysis/comparison.h"

#include "core/analysis/estimate/gpu_estimate.h"
#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/gains.h"
#include "core/analysis/memory/memory_change.h"
#include "core/analysis/memory/memory_use.h"
#include "core/analysis/recipe.h"
#include "core/analysis/sums/cache.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <map>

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
    if (const std::optional<MemoryUse> use = memoryUseOf(run))
        summary.peakBytes = use->peak.bytes;
    // Sessions of formats 1 and 2 have only the totals.
    for (const run::MemorySample& sample : trace.memory)
        if (trace.allocations.blocks.empty() && sample.time >= last.start && sample.time <= last.end &&
            (sample.device >= 0) == (run.device == run::Device::Cuda || run.isVirtual()))
            summary.peakBytes = std::max(summary.peakBytes.value_or(0), sample.bytes);
    summary.launches = settledLaunches(run);
    if (const auto estimate = estimateOfPreview(run);
        estimate && estimate->count(GpuEstimate::Basis::Unjudged) == 0)
        summary.estimate = estimate->step();
    summary.warmUp.emplace(run);
    const TensorCoreEvidence evidence(run);
    std::array<double, 3> times{}; // By TensorCores.
    for (const Statistics& row : sumsOver(run, steady).of(Subject::Kernels))
        if (row.kind == run::EventKind::Kernel)
            times.at(static_cast<std::size_t>(evidence.of(trace.names[row.name]).used)) +=
                static_cast<double>(row.totalNs);
    const auto [unknown, without, with] = times;
    if (with + without > 0)
        summary.tensorCoreShare = with / (with + without);
    summary.tensorCoresUnknown = unknown / std::max(unknown + with + without, 1.0);
}

/// What its warm-up costs beyond as many settled calls.
double warmUpExtraNs(const VariantSummary& variant) {
    const double calls = variant.warmUp ? std::max(variant.warmUp->settledAt - 1, 1) : 1;
    return std::max(static_cast<double>(variant.warmUpNs.value_or(0)) -
                        calls * variant.steadyNs.value_or(Estimate()).median,
                    0.0);
}

void setBesideBaseline(std::span<const Run> runs, std::vector<VariantSummary>& variants) {
    const double baselineNs = variants.front().steadyNs.value_or(Estimate()).median;
    for (std::size_t at = 1; at < variants.size(); ++at) {
        VariantSummary& variant = variants[at];
        if (variant.verdict != Verdict::Faster && variant.verdict != Verdict::Slower)
            continue;
        const double ownNs = variant.steadyNs.value_or(Estimate()).median;
        variant.explanation = whereTimeMoved(runs.front(), baselineNs, runs[at], ownNs);
        if (variant.verdict == Verdict::Faster && ownNs < baselineNs)
            variant.paysAfter = std::max(
                1LL, std::llround(std::ceil((warmUpExtraNs(variant) - warmUpExtraNs(variants.front())) /
                                            (baselineNs - ownNs))));
    }
}

VariantSummary summarize(const Run& run, const Run& baseline) {
    VariantSummary summary{
        .name = run.setup.variant, .problem = run.error, .isWrong = !run.mismatches.empty()};
    if (run.outcome != run::Outcome::Completed || run.measurements.empty())
        return summary;
    addRecordedFigures(run, summary);
    if (const auto change = memoryChangeBetween(baseline, run); change && change->isMarked())
        summary.memoryChange = change->inWords("It");
    const run::Measurement& measured = run.measurements[1];
    if (measured.largestError >= 0)
        summary.largestError = measured.largestError;
    if (measured.roundsNs.empty())
        return summary;
    summary.warmUpNs = measured.warmUpNs;
    summary.compileNs = summary.warmUp ? summary.warmUp->compileNs : 0;
    summary.steadyNs = estimateOf({measured.roundsNs.begin(), measured.roundsNs.end()});
    summary.speedUp = speedUpOver(baseline, run);
    summary.verdict = &run == &baseline ? Verdict::Baseline : verdictOn(summary.speedUp);
    return summary;
}

bool isChecked(const Run& run) {
    return run.isVerified() || (!run.measurements.empty() && run.measurements[1].largestError >= 0);
}

bool isSound(const Run& run, const VariantSummary& variant) {
    return !variant.isWrong && std::isfinite(variant.largestError.value_or(0)) && isChecked(run);
}

/// A variant wins only if its whole range lies below the baseline's and every other sound variant's.
void concludeFromEstimates(std::span<const Run> runs, Comparison& comparison) {
    const auto timeOf = [&](std::size_t at) {
        return comparison.variants[at].estimate.value_or(Estimated());
    };
    std::vector<std::size_t> faster;
    for (std::size_t at = 1; at < runs.size(); ++at)
        if (const VariantSummary& variant = comparison.variants[at];
            variant.estimate && timeOf(at).highNs * noiseFloor < timeOf(0).lowNs &&
            (isSound(runs[at], variant) || runs[at].setup.noValues))
            faster.push_back(at);
    std::ranges::stable_sort(faster, {}, [&](std::size_t at) { return timeOf(at).ns; });
    const std::string& baseline = runs.front().setup.variant;
    if (faster.empty()) {
        comparison.conclusion =
            concat("No variant with sound results has an estimate whose range lies below that of ", baseline,
                   ". Only a GPU can tell them apart.");
        return;
    }
    const std::size_t best = faster.front();
    std::vector<std::string> alike;
    for (const std::size_t at : faster)
        if (at == best || !timeOf(at).partsFrom(timeOf(best)))
            alike.push_back(comparison.variants[at].name);
    const std::string figures =
        concat(timeOf(best).inWords(), " a call, where ", baseline, " takes ", timeOf(0).inWords(), '.');
    if (alike.size() == 1 && isChecked(runs[best]))
        comparison.winner = best;
    comparison.conclusion =
        alike.size() > 1    ? concat("By estimate ", join(alike, " and "), " beat ", baseline,
                                     ", and their own ranges overlap. The first takes ", figures)
        : comparison.winner ? concat(alike.front(), " wins by estimate: ", figures)
                            : concat(alike.front(), " is the fastest by estimate: ", figures,
                                     " Without values its results were not checked, so it does not win.");
}

std::optional<std::size_t> winnerOf(std::span<const Run> runs, const std::vector<VariantSummary>& variants) {
    std::vector<std::size_t> faster;
    for (std::size_t index = 0; index < variants.size(); ++index)
        if (variants[index].verdict == Verdict::Faster && isSound(runs[index], variants[index]))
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
    setBesideBaseline(runs, comparison.variants);
    const std::string& baseline = runs.front().setup.variant;
    comparison.winner = winnerOf(runs, comparison.variants);
    if (comparison.winner) {
        const VariantSummary& best = comparison.variants[*comparison.winner];
        comparison.conclusion = concat(best.name, " wins: ", std::setprecision(3), best.speedUp->median,
                                       " times as fast as ", baseline, '.');
        if (best.paysAfter > 1)
            comparison.conclusion +=
                concat(" Its warm-up has paid after ", plural(best.paysAfter.value_or(0), "call"), '.');
        if (best.largestError.value_or(0) > 0)
            comparison.conclusion +=
                concat(" Its results differ by up to ", std::setprecision(2), *best.largestError, '.');
    } else if (comparison.variants.front().estimate) {
        concludeFromEstimates(runs, comparison);
    } else if (runs.front().device == run::Device::Preview) {
        comparison.conclusion =
            "A preview shows each variant's structure and errors, but not its speed. Time them "
            "on the device cuda, or on cpu if that is where the model will run.";
    } else if (!comparison.variants.front().steadyNs) {
        comparison.conclusion = "The baseline was not timed, so there is nothing to compare with.";
    } else {
        comparison.conclusion =
            concat("No variant with sound results is faster than ", baseline, " beyond noise.");
    }
    std::vector<std::string> unchecked;
    for (std::size_t at = 1; at < runs.size(); ++at)
        if (comparison.variants[at].verdict == Verdict::Faster && !isChecked(runs[at]))
            unchecked.push_back(runs[at].setup.variant);
    if (!unchecked.empty())
        comparison.conclusion += concat(" The results of ", join(unchecked, ", "),
                                        " could not be checked, and what was not checked does not win.");
    std::map<std::string, std::vector<std::string>> wrong; // By what is to blame.
    for (const Run& run : runs)
        if (!run.mismatches.empty())
            wrong[run.mismatches[1].stage == "CUDA graph" ? "Replaying a CUDA graph"
                  : run.frontend == run::Frontend::TorchScript && run.mismatches[1].stage != "conversion"
                      ? "Fusion"
                      : "The compiler"]
                .push_back(run.setup.variant);
    for (const auto& [cause, names] : wrong)
        comparison.conclusion.insert(0, concat(cause, " changes the answer in ", join(names, ", "),
                                               "; the findings there say where. "));
    return comparison;
}

std::string_view nameOf(Verdict verdict) {
    constexpr std::array names{"not timed", "baseline", "faster", "slower", "within noise"};
    return names.at(static_cast<std::size_t>(verdict));
}

} // namespace fusescope::analysis
