#include "core/analysis/common/rules.h"
#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>
#include <string>
#include <vector>

namespace fusescope::analysis::rules {
namespace {

constexpr double waitingShare = 0.3;
constexpr std::int64_t leastKernels = 10;

/// What the trace shows to be in use already.
struct Habits {
    std::int64_t kernels = 0;
    std::int64_t inGraphs = 0;
    std::int64_t generated = 0;
    bool hasFusedOptimizer = false;
};

Habits habitsOn(const Evidence& evidence, std::int64_t device) {
    const run::Trace& trace = evidence.trace;
    Habits habits;
    for (const Sums::Row& row : evidence.sums.rows) {
        if (row.kind != run::EventKind::Kernel || run::ownerOf(trace, row.stream) != device)
            continue;
        habits.kernels += row.count;
        habits.inGraphs += row.inGraphs;
        habits.generated += trace.names[row.name].starts_with("triton_") ? row.count : 0;
    }
    habits.hasFusedOptimizer = std::ranges::any_of(trace.names, [](const std::string& name) {
        return ir::isAten(name) && ir::unqualified(name).starts_with("_fused_");
    });
    return habits;
}

std::string adviceOnLaunching(const Evidence& evidence, const Habits& habits, const Shares& shares) {
    const bool usesGraphs = 2 * habits.inGraphs > habits.kernels;
    const bool compiles =
        (evidence.run.frontend != run::Frontend::None && evidence.run.frontend != run::Frontend::Eager) ||
        habits.generated > 0;
    return concat(usesGraphs ? "Most kernels are replayed already, so move the work between the replays into "
                               "the CUDA graph too, or use larger batches."
                  : compiles ? "Make fewer launches for the same work: use larger batches, or replay the "
                               "kernels as a CUDA graph."
                             : "Make fewer launches for the same work: use larger batches, fuse with "
                               "torch.compile, or replay the kernels as a CUDA graph.",
                  !habits.hasFusedOptimizer && shares.shareOf(shares[Part::Optimizer]) >= 0.05
                      ? " Give the optimizer fused=True."
                      : "");
}

} // namespace

void launchBound(const Evidence& evidence, Findings& findings) {
    const auto causes = {Part::Dispatching, Part::Optimizer, Part::Waiting, Part::OutsideOps};
    const Breakdown::Device* device = evidence.breakdown.worstIn(causes);
    if (device == nullptr || device->index == Breakdown::cpu)
        return;
    const Shares& shares = device->judged;
    const std::int64_t idleNs = shares.idleForHostNs();
    if (shares.shareOf(idleNs) < waitingShare)
        return;
    const WhatIf* whatIf = evidence.whatIf(device->index);
    const std::int64_t profilerNs = whatIf != nullptr ? std::min(whatIf->profilerNs(), idleNs) : 0;
    if (static_cast<double>(idleNs - profilerNs) <
        waitingShare * static_cast<double>(shares.totalNs() - profilerNs))
        return;
    const Habits habits = habitsOn(evidence, device->index);
    const std::int64_t kernels = habits.kernels;
    if (kernels < leastKernels)
        return;
    const Part cause = *std::ranges::max_element(causes, {}, [&](Part part) { return shares[part]; });
    Finding finding{
        .code = "launch-bound",
        .title = concat(evidence.subject(*device), " waits for the host ",
                        formatShare(shares.shareOf(idleNs)), " of the time"),
        .message = concat("It computed for ", formatDuration(shares.computingNs()),
                          " and had nothing queued for ", formatDuration(idleNs), ". "),
        .advice = adviceOnLaunching(evidence, habits, shares),
        .stakeNs = idleNs,
        .event = Evidence::longestOf(*device, cause),
        .remedy = {.device = device->index, .parts = {Part::Dispatching}},
    };
    if (cause == Part::Waiting && finding.event != 0) {
        finding.message +=
            concat("For ", formatDuration(shares[cause]), " of that the host was inside calls such as ",
                   evidence.trace.names[evidence.trace.events[finding.event].name], '.');
        finding.advice =
            "A process's first calls set the GPU up and load its libraries, so warm up before profiling. "
            "If these calls go on, look for torch.cuda.empty_cache(), or memory that keeps growing.";
    } else if (cause == Part::OutsideOps) {
        finding.message += concat("For ", formatDuration(shares[cause]), " of that no op ran at all.");
        finding.advice =
            concat("The time goes to Python or to other libraries. ",
                   evidence.run.origin == run::Origin::Trace && !evidence.program.locations.empty()
                       ? "The timeline shows which functions."
                       : "Profile with with_stack=True to see which functions.");
    } else {
        finding.message +=
            concat("The host's cost for each op is the limit: it takes ",
                   formatDuration((idleNs + shares.computingNs()) / kernels), " for each of ",
                   plural(kernels, "kernel"), ", which run for a median of ",
                   formatDuration(evidence.sums.gpu.devices.at(device->index).medianKernelNs), '.');
        if (evidence.run.isCompiled() && habits.inGraphs == 0)
            finding.setting = {"--mode", "reduce-overhead"};
    }
    if (shares.shareOf(profilerNs) >= 0.05)
        finding.message += concat(" About ", formatDuration(profilerNs),
                                  " of the waiting is the profiler's own, and the stake leaves that out.");
    findings.push_back(std::move(finding));
}

void profilerOverhead(const Evidence& evidence, Findings& findings) {
    constexpr double leastShare = 0.1;
    const Breakdown::Device* device = evidence.mainGpu();
    const WhatIf* whatIf = device != nullptr ? evidence.whatIf(device->index) : nullptr;
    if (whatIf == nullptr || device->judged.shareOf(whatIf->profilerNs()) < leastShare)
        return;
    const Replay::HostWork& host = whatIf->replay.hostWork();
    findings.push_back(
        {.code = "profiler-overhead",
         .title = concat("About ", formatShare(device->judged.shareOf(whatIf->profilerNs())),
                         " of the time is the profiler's own"),
         .message =
             concat("Recording ", host.pythonCalls > 0 ? "each call in Python and " : "",
                    "each op takes an estimated ", formatShare(whatIf->profilerShare),
                    " of the host's time, and the GPU waits for it. Without the profiler the "
                    "program would take about ",
                    formatDuration(whatIf->profilerNs()), " less. The kernels' own times are not affected."),
         .advice = host.pythonCalls > 0 ? "To judge the host, profile again without with_stack=True."
                                        : "To judge the host, profile again with ProfilerActivity.CUDA "
                                          "alone, or time steps without the profiler."});
}

} // namespace fusescope::analysis::rules
