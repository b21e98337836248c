#include "core/analysis/overview.h"

#include "core/analysis/facts/kernel_labels.h"
#include "core/analysis/facts/launches.h"
#include "core/analysis/facts/step_work.h"
#include "core/analysis/facts/trace_summary.h"
#include "core/analysis/trial.h"
#include "core/ir/compile/graph_breaks.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <numeric>

namespace fusescope::analysis {
namespace {

std::vector<std::string> linesOf(const ir::Program& program, const ir::Group& group) {
    std::map<std::pair<ir::SourceId, int>, ir::LocationId> frames;
    for (const ir::NodeId member : program.nodes[group.node].origins)
        if (const ir::LocationId frame = ir::userFrame(program, member))
            frames[{program.locations[frame].source, program.locations[frame].line}] = frame;
    std::vector<std::string> lines;
    lines.reserve(frames.size());
    for (const auto& entry : frames)
        lines.push_back(ir::locationLabel(program, entry.second));
    return lines;
}

void summarizeGroups(Overview& overview, const std::vector<std::int64_t>& runs) {
    const ir::Program& program = overview.run.program;
    const Scope steady = overview.scope.steps.empty() ? overview.scope : steadyCalls(overview.run.trace);
    const std::vector<std::int64_t> steadyRuns = countRuns(overview.run, steady);
    const auto calls = static_cast<double>(std::max<std::size_t>(steady.calls.size(), 1));
    const bool hasBackward = std::ranges::count(program.plans, ir::PlanKind::Backward, &ir::Plan::kind) > 0;
    const NodeCosts costs = nodeCosts(overview.run, overview.scope);
    const auto costOf = [&](ir::NodeId node) {
        const auto cost = costs.find(node);
        return cost == costs.end() ? 0 : cost->second.*measureOf(overview.run);
    };
    for (const ir::Group& row : program.groups) {
        Overview::Group group{.source = ir::sourceLabel(program, row.node),
                              .sources = linesOf(program, row),
                              .fault = kernelFault(program, overview.groups.size() + 1),
                              .runsPerCall = static_cast<double>(steadyRuns[row.node]) / calls,
                              .neverRan = runs[row.node] == 0 && !overview.run.trace.events.empty() &&
                                          overview.run.origin == run::Origin::Capture};
        // Where a group ran op by op, its time is its members'.
        group.cost = costOf(row.node);
        for (const ir::NodeId member : program.nodes[row.node].origins)
            group.cost += costOf(member);
        std::ranges::transform(row.ops, std::back_inserter(group.ops), ir::unqualified);
        if (hasBackward)
            group.direction =
                ir::enclosingPlan(program, row.plan, ir::PlanKind::Backward) ? "backward" : "forward";
        overview.groups.add(std::move(group));
    }
}

void summarizeRefusals(Overview& overview, const std::vector<std::int64_t>& runs) {
    const ir::Program& program = overview.run.program;
    std::vector<std::string> names(runs.size());
    for (const ir::Node& version : program.versions)
        names[version.id] = ir::unqualified(version.kind);
    for (ir::GroupId group = 1; group <= program.groups.size() && overview.run.isCompiled(); ++group)
        names[program.groups[group].node] = concat(group);
    std::map<std::string_view, std::map<std::string, Overview::Unfused::Kind>> byReason;
    for (const ir::Refusal& refusal : program.refusals) {
        if (refusal.reason == ir::cudaGraphsSkipped)
            continue;
        const std::string name = names[refusal.node] + (refusal.other != 0 ? "→" + names[refusal.other] : "");
        ++(runs[refusal.node] > 0 ? overview.unfusedThatRan : overview.unfusedThatNeverRan);
        if (runs[refusal.node] > 0)
            ++byReason[refusal.reason].insert({name, {name, refusal.node}}).first->second.count;
    }
    for (const auto& [reason, kinds] : byReason) {
        Overview::Unfused& unfused = overview.unfused.emplace_back(Overview::Unfused{reason});
        for (const auto& [name, kind] : kinds) {
            unfused.kinds.push_back(kind);
            unfused.count += kind.count;
        }
        if (overview.run.isCompiled())
            std::ranges::sort(unfused.kinds, {}, &Overview::Unfused::Kind::first);
        std::ranges::stable_sort(unfused.kinds, std::greater(), &Overview::Unfused::Kind::count);
    }
}

} // namespace

Overview::Overview(const run::Run& whole, std::span<const run::Run> all, const run::GpuModel* gpu)
    : Overview(whole, std::make_shared<const Job>(all.empty() ? std::span(&whole, 1) : all), gpu) {}

Overview::Overview(const run::Run& whole, std::shared_ptr<const Job> shared, const run::GpuModel* gpu)
    : run(whole), job(std::move(shared)), session(job->runs), scope(usualScope(whole)), breakdown(whole),
      estimate(gpu != nullptr ? estimateOn(whole, *gpu) : estimateOfPreview(whole)),
      collectives(job->collectives),
      findings(findingsOf(whole, breakdown, whole.isVirtual() ? estimate.get() : nullptr)), calls(whole),
      steps(whole, calls) {
    for (Finding& finding : findings) {
        if (finding.code != "exposed-communication" || collectives.ranks.empty())
            continue;
        finding.message += ' ' + collectives.inWords();
        if (collectives.straggler)
            finding.advice = concat("Find what delays ", collectives.ranks[*collectives.straggler].name,
                                    " in its own breakdown: a faster network would not shorten the waiting.");
    }
    if (!run.setup.isTry) {
        // What is wrong with the job matters more than what is slow in one rank, and less than a rank's own
        // failure.
        findings.insert(std::ranges::find(findings, false, &Finding::isFailure), job->findings.begin(),
                        job->findings.end());
    }
    if (run.program.nodes.empty())
        return;
    const std::vector<std::int64_t> runs = countRuns(run, {});
    summarizeGroups(*this, runs);
    summarizeRefusals(*this, runs);
    for (const ir::GraphBreak& broken : run.program.breaks)
        breaks.add({ir::locationLabel(run.program, ir::userFrameAt(run.program, broken.location)),
                    ir::causeOf(broken).words});
}

std::vector<Overview::TimeTable> Overview::timeTables(std::size_t mostRows) const {
    const KernelLabels labels(run);
    const TensorCoreEvidence evidence(run);
    std::vector<TimeTable> tables;
    const auto add = [&](Subject subject, const char* noun) {
        const std::vector<Statistics>& all = sumsOver(run, scope).of(subject);
        if (!all.empty())
            tables.push_back({subject, noun, {}, std::ssize(all), !run.isVirtual()});
        for (std::size_t row = 0; row < std::min(all.size(), mostRows); ++row)
            tables.back().rows.push_back({all[row], labels.of(all[row].kind, all[row].name),
                                          all[row].kind == run::EventKind::Kernel
                                              ? evidence.of(run.trace.names[all[row].name])
                                              : TensorCoreUse()});
        return !all.empty();
    };
    add(Subject::Kernels, "Kernel");
    // On the virtual GPU, an op's time is that of computing its values.
    if (!run.isVirtual() && !add(Subject::Ops, "Op"))
        add(Subject::Nodes, "Node");
    return tables;
}

std::optional<GpuSummary> Overview::gpu() const {
    return run.gpuMeasured ? std::optional(sumsOver(run, {}).gpu) : std::nullopt;
}

std::vector<ir::GroupId> Overview::mainGroups(std::size_t most) const {
    std::vector<ir::GroupId> ids(groups.size());
    std::iota(ids.begin(), ids.end(), 1);
    if (ids.size() <= most)
        return ids;
    std::ranges::stable_sort(ids, std::greater(), [&](ir::GroupId id) {
        const ir::Group& group = run.program.groups[id];
        return std::tuple(!groups[id].fault.empty(), groups[id].cost, groups[id].runsPerCall,
                          group.bytesRead + group.bytesWritten, group.ops.size());
    });
    ids.resize(most);
    return ids;
}

std::vector<std::string> Overview::headlines() const {
    std::vector<std::string> sentences;
    if (const run::Run* before = runBefore(session, run))
        sentences.push_back(Trial(*before, run).sentence);
    sentences.push_back(breakdown.headline());
    sentences.push_back(estimate ? estimate->headline() : "");
    sentences.push_back(collectives.inWords());
    sentences.push_back(aboutAbsentRanks(session));
    if (run.origin == run::Origin::Trace)
        std::ranges::move(summarizeTrace(run, breakdown, !findings.empty()), std::back_inserter(sentences));
    const char* verb = run.gpuMeasured ? "makes " : "would make ";
    if (!run.trace.steps.empty()) {
        std::ranges::move(steps.headlines(run), std::back_inserter(sentences));
    } else if (run.origin == run::Origin::Record) {
        constexpr std::size_t mostNamed = 3;
        const auto functions = launchesByFunction(run);
        for (const auto& [name, launches] : std::span(functions).first(std::min(functions.size(), mostNamed)))
            sentences.push_back(concat("A settled call ",
                                       functions.size() > 1 ? concat("of ", name, ' ') : "", verb,
                                       launches.inWords(), '.'));
    } else if (const auto launches = run.isImported() ? std::nullopt : settledLaunches(run)) {
        sentences.push_back(concat("A settled call ", verb, launches->inWords(), '.'));
    }
    std::erase(sentences, "");
    return sentences;
}

std::vector<std::string> Overview::checks() const {
    std::vector<std::string> lines =
        run.origin == run::Origin::Trace ? whatTraceLacks(run) : std::vector<std::string>();
    for (const run::Check& check : run.checks)
        lines.push_back("Checked: " + check.inWords());
    const bool couldBe = run.origin == run::Origin::Record && run.isCompiled() && !run.setup.noValues &&
                         !run.setup.asksToVerify;
    if (!run.isVerified() && !run.isImported() && !run.trace.calls.empty() && run.setup.variant.empty())
        lines.push_back(concat("Results were not checked.",
                               couldBe ? " `record --verify` sets them beside eager PyTorch's." : ""));
    return lines;
}

std::string Overview::scopeInWords() const {
    if (scope.steps.size() == 1)
        return concat("step ", scope.steps[0]);
    if (!scope.steps.empty())
        return plural(std::ssize(scope.steps), steps.kinds.size() > 1
                                                   ? concat("steady ", steps.kinds.front().name, " step")
                                                   : "steady step");
    if (scope.calls.size() > 1)
        return plural(std::ssize(scope.calls), "steady call");
    return scope.calls.empty() ? "" : concat("call ", scope.calls[0]);
}

} // namespace fusescope::analysis
