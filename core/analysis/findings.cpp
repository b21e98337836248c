#include "core/analysis/findings.h"

#include "core/analysis/compile/rules.h"
#include "core/analysis/facts/launches.h"
#include "core/analysis/memory/memory_rules.h"
#include "core/analysis/torchscript/rules.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace fusescope::analysis {

namespace {

/// Two findings' codes.
using Link = std::pair<std::string_view, std::string_view>;

/// A cause, and its symptom.
constexpr std::array<Link, 12> causes{{
    {"hook-not-run", "output-mismatch"},
    {"wrong-fake-kernel", "output-mismatch"},
    {"graph-break", "launch-bound"},
    {"guard-failure", "specializations-exhausted"},
    {"guard-failure", "slow-warmup"},
    {"slow-kernel-build", "slow-warmup"},
    {"graph-explosion", "slow-warmup"},
    {"cache-miss", "slow-warmup"},
    {"cache-bypass", "slow-warmup"},
    {"not-warmed-up", "launch-bound"},
    {"host-sync", "launch-bound"},
    {"dispatch-bound", "launch-bound"},
}};

/// The first's time is a part of the second's.
constexpr std::array<Link, 12> parts{{
    {"in-place-op", "little-to-fuse"},
    {"unsupported-op", "little-to-fuse"},
    {"unprofiled-branch", "little-to-fuse"},
    {"specializations-exhausted", "little-to-fuse"},
    {"in-place-op", "dispatch-bound"},
    {"unsupported-op", "dispatch-bound"},
    {"unsupported-type", "dispatch-bound"},
    {"unprofiled-branch", "dispatch-bound"},
    {"specializations-exhausted", "dispatch-bound"},
    {"not-warmed-up", "launch-bound"},
    {"host-sync", "launch-bound"},
    {"dispatch-bound", "launch-bound"},
}};

/// Findings with equal stakes keep this order.
std::vector<rules::Rule*> rulesFor(run::Frontend frontend) {
    using namespace rules;
    // clang-format off
    if (frontend == run::Frontend::TorchScript)
        return {mismatch, kernelFails, bakedDevice, optimizerRaises, notWarmedUp, trainingMode, bakedShape,
                slowKernelBuild, guardFailure, loggedGuardFailure, specializationsExhausted, slowWarmup, inPlaceOp,
                unsupportedOp, unprofiledBranch, littleToFuse, dispatchBound, dataLoading, copyBound,
                exposedCommunication, layoutConversions, launchBound, hostSync,
                waitsInPreview, tensorCoresUnused};
    if (frontend == run::Frontend::Eager)
        return {runsEagerly, worthCompiling, handwrittenAttention, littleToFuse, dataLoading, copyBound,
                exposedCommunication,
                layoutConversions, launchBound, hostSync, waitsInPreview, tensorCoresUnused};
    if (frontend != run::Frontend::None)
        return {mismatch, defects, compiledInTraining, runsEagerly, worthCompiling, graphBreak, recompilation,
                graphExplosion, cacheMiss, cacheBypass, guardOverhead, cudaGraphsSkipped, fusionRefused,
                slowCompilation, littleToFuse, dataLoading, copyBound,
                exposedCommunication, layoutConversions, launchBound, hostSync, waitsInPreview, tensorCoresUnused};
    return {worthCompilingInTrace, handwrittenAttention, needlessCopies, misalignedSizes, farFromRoof,
            littleToFuse, dispatchBound, guardOverhead, dataLoading, copyBound, exposedCommunication,
            layoutConversions, launchBound, hostSync, tensorCoresUnused, profilerOverhead};
    // clang-format on
}

/// What only the steps of a lesser kind have, such as a wait in each evaluation.
void addForOtherKinds(const run::Run& run, const Breakdown& breakdown, Findings& findings) {
    constexpr std::size_t mostKinds = 4;
    const std::vector<std::string_view> kinds = kindsOfSteps(run.trace);
    constexpr double leastShare = 0.1;
    const auto timeOf = [&](std::string_view kind) {
        return static_cast<double>(std::ranges::count(run.trace.steps, kind, &run::Step::kind) *
                                   durationOf(run.trace, steadySteps(run, kind).steps.front()));
    };
    for (std::size_t at = 1; at < std::min(kinds.size(), mostKinds); ++at) {
        if (timeOf(kinds[at]) < leastShare * timeOf(kinds[0]))
            continue;
        const Scope steady = steadySteps(run, kinds[at]);
        const auto estimate = estimateOfPreview(run, {.steps = {typicalStep(run, steady)}});
        const rules::Evidence evidence(run, breakdown, steady, estimate.get());
        Findings own;
        for (rules::Rule* rule : {rules::runsEagerly, rules::worthCompiling, rules::waitsInPreview})
            rule(evidence, own);
        for (Finding& finding : own)
            if (std::ranges::count(findings, finding.code, &Finding::code) == 0) {
                finding.title += concat(" (", kinds[at], ')');
                findings.push_back(std::move(finding));
            }
    }
}

void replayStake(const rules::Evidence& evidence, Finding& finding) {
    const WhatIf* whatIf = finding.remedy.device ? evidence.whatIf(*finding.remedy.device) : nullptr;
    if (whatIf == nullptr)
        return;
    const std::int64_t gainNs = whatIf->gainNs(finding.remedy, finding.stakeNs);
    if (gainNs < finding.stakeNs / 4)
        finding.message +=
            " Removing this alone would gain little, since the step would then wait for something else.";
    else if (gainNs > finding.stakeNs + finding.stakeNs / 100)
        finding.message += " The stake also has the launches and the gaps that would go with that.";
    finding.stakeNs = gainNs;
}

/// For a finding that knows how many launches it costs and not which: they count as the shortest.
Estimated savingOfLaunches(const GpuEstimate& estimate, double launches) {
    const double shortNs = 2 * estimate.gpu.ratesOf(KernelKind::Elementwise).floorNs;
    return launches < 1 ? Estimated() : estimate.saving([&](const GpuEstimate::Kernel& kernel) {
        return kernel.time.ns < shortNs && launches-- >= 1 ? std::nullopt : std::optional(kernel.time);
    });
}

void countTimeOnce(std::vector<Finding>& findings) {
    for (const auto& [partCode, wholeCode] : parts)
        for (Finding& whole : findings)
            for (const Finding& part : findings)
                if (part.code == partCode && whole.code == wholeCode)
                    whole.stakeNs = std::max<std::int64_t>(whole.stakeNs - part.stakeNs, 0);
}

void rank(std::vector<Finding>& findings) {
    std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
        return std::tuple(finding.isFailure, finding.code == "memory-growth", finding.code == "runs-eagerly",
                          finding.leavesMuchEager, finding.stakeNs, finding.saving.ns, finding.launches);
    });
    for (const Link& link : causes)
        std::stable_partition(std::ranges::find(findings, link.second, &Finding::code), findings.end(),
                              [&](const Finding& each) { return each.code == link.first; });
}

} // namespace

std::vector<Finding> findingsOf(const run::Run& run) {
    return findingsOf(run, Breakdown(run), estimateOfPreview(run).get());
}

std::vector<Finding> findingsOf(const run::Run& run, const Breakdown& breakdown,
                                const GpuEstimate* estimate) {
    const rules::Evidence evidence(run, breakdown, usualScope(run), estimate);
    Findings findings;
    for (rules::Rule* rule : rulesFor(run.frontend))
        rule(evidence, findings);
    rules::launchBoundByEstimate(evidence, findings);
    rules::float32ByEstimate(evidence, findings);
    addForOtherKinds(run, breakdown, findings);
    rules::addMemoryFindings(run, findings);
    // It would speak of the few ops that were compiled.
    if (std::ranges::count(findings, "runs-eagerly", &Finding::code) > 0)
        std::erase_if(findings, [](const Finding& each) { return each.code == "little-to-fuse"; });
    for (Finding& finding : findings) {
        if (finding.source.empty() && !finding.nodes.empty())
            finding.source = ir::sourceLabel(run.program, finding.nodes.front());
        if ((run.isCompiled() || (run.origin == run::Origin::Record && finding.plan == ir::topPlan)) &&
            !finding.nodes.empty())
            finding.plan = ir::planOf(run.program, finding.nodes.front());
        if (run.origin == run::Origin::Trace) {
            finding.plan = finding.nodes.empty() ? 0 : ir::planOf(run.program, finding.nodes.front());
            finding.nodes.resize(finding.plan != 0 ? finding.nodes.size() : 0);
        }
        replayStake(evidence, finding);
        if (estimate != nullptr && finding.saving.ns == 0)
            finding.saving = savingOfLaunches(*estimate, finding.launches);
        if (finding.call == 0 && finding.event != 0)
            finding.call = run.trace.events[finding.event].call;
        if (run.origin != run::Origin::Capture)
            finding.setting =
                run.origin == run::Origin::Record ? run::settingForRecord(finding.setting) : run::Setting();
    }
    // A wait for work that the step needs anyway costs it nothing.
    std::erase_if(findings, [&](const Finding& each) {
        constexpr double leastShare = 0.005;
        return each.remedy.waitsIn != 0 && evidence.whatIf(each.remedy.device.value_or(0)) != nullptr &&
               evidence.mainGpu()->judged.shareOf(each.stakeNs) < leastShare &&
               std::ranges::count(findings, "launch-bound", &Finding::code) == 0;
    });
    rank(findings);
    countTimeOnce(findings);
    return findings;
}

std::string stakeInWords(const run::Run& run, const Finding& finding) {
    if (finding.stakeNs <= 0 && (finding.launches >= 1 || finding.saving.ns >= 1))
        return concat(finding.saving.ns >= 1
                          ? concat("up to ", finding.saving.brief(), finding.launches >= 1 ? " and " : "")
                          : "",
                      finding.launches >= 1 ? plural(std::llround(finding.launches), "launch", "launches")
                                            : "",
                      run.trace.steps.empty() ? " in each call" : " in each step");
    const std::string time = formatDuration(finding.stakeNs);
    if (finding.stakeNs <= 0 || time == formatDuration(finding.titleNs))
        return {};
    if (!run.trace.steps.empty())
        return time + " at stake";
    const Id calls = run.trace.calls.size();
    return concat(time, " at stake", calls > 1 ? " over " + plural(calls, "call") : "");
}

} // namespace fusescope::analysis
