#include "core/analysis/common/evidence.h"

#include "core/analysis/facts/fusion_summary.h"
#include "core/analysis/names/kernels.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/run/jit_names.h"
#include "core/support/median.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

bool couldFuse(const ir::Refusal& refusal) {
    return refusal.reason != "unsupported-op" && refusal.reason != "unsupported-type" &&
           refusal.reason != "device";
}

} // namespace

Evidence::Evidence(const run::Run& whole, const Breakdown& parts, Scope scope, const GpuEstimate* ofPreview)
    : run(whole), program(whole.program), trace(whole.trace), breakdown(parts), estimate(ofPreview),
      saved(whole.program), steady(std::move(scope)), sums(sumsOver(whole, steady)),
      costs(nodeCosts(whole, steady)), stepNodes(whole.program), breaks(whole),
      work_(whole.program.stepNodes.empty() ? std::vector<ModuleWork>(1) : workByModule(whole, steady)),
      versions_(whole.program.nodes.size() + 1) {
    for (const ir::Node& version : program.versions)
        versions_[version.id] = &version;
    std::vector<std::int64_t> times;
    for (const run::Call& call : trace.calls)
        if (isSteady(call) && steady.steps.empty())
            times.push_back(call.durationNs());
    for (const run::StepId step : steady.steps)
        if (!trace.steps[step].warmUp)
            times.push_back(durationOf(trace, step));
    steadyNs_ = median(times);
    whole.isCompiled() ? findFused() : findUnfused();
    for (const ir::StepNode& row : program.stepNodes) {
        const std::optional<Part> part =
            ir::isView(kindOf(row.node)) ? std::nullopt : partOfOp(kindOf(row.node));
        if (part == Part::Elementwise || part == Part::Reduction || part == Part::Layout)
            fusible.insert(row.node);
    }
    if (whole.isVirtual() && whole.isCompiled())
        countOpsOnCpu();
}

/// Of a program that keeps its tensors on the CPU, a preview launches only the compiled graphs. What
/// torch.compile left out would cost nothing, though on a GPU it would.
void Evidence::countOpsOnCpu() {
    if (std::ranges::any_of(costs, [&](const auto& each) {
            return stepNodes.isEager(each.first) && each.second.launches > 0;
        }))
        return;
    for (auto& [node, cost] : costs) {
        const std::string_view kind = kindOf(node);
        if (!stepNodes.isLeftOut(node) || ir::isView(kind) || !partOfOp(kind) || contains(kind, "empty"))
            continue;
        countsOpsOnCpu_ = true;
        cost.launches = 1;
        ++work_.front().all.launches;
        for (ir::ModuleId module = program.nodes[node].module; module != 0;
             module = program.modules[module].parent)
            ++work_[module].all.launches;
    }
}

/// A released preview ran Dynamo's nodes, which are what the groups' members were made from. One of them can
/// be a library call and a part of a group at once, as a convolution with a bias is.
void Evidence::findFused() {
    std::vector<bool> isFused(versions_.size());
    std::vector<bool> callsLibrary(versions_.size());
    for (const ir::Group& group : program.groups)
        isFused[group.node] = true;
    for (ir::NodeId node = program.nodes.size(); node > 0; --node) {
        callsLibrary[node] = callsLibrary[node] ||
                             (versions_[node] != nullptr && !ir::libraryCalledBy(*versions_[node]).empty());
        for (const ir::NodeId origin : program.nodes[node].origins) {
            isFused[origin] = isFused[origin] || isFused[node];
            callsLibrary[origin] =
                callsLibrary[origin] || (callsLibrary[node] && isLibraryOp(kindOf(origin)));
        }
        if (isFused[node] && !callsLibrary[node])
            fusible.insert(node);
    }
}

void Evidence::findUnfused() {
    for (const ir::Refusal& refusal : program.refusals)
        if (couldFuse(refusal))
            fusible.insert(refusal.node);
    for (const ir::Group& group : program.groups) {
        fusible.insert(group.node);
        fusible.insert(program.nodes[group.node].origins.begin(), program.nodes[group.node].origins.end());
    }
    // Neighbours are looked for in the saved graph, where no guard or differentiable subgraph stands between.
    std::vector<bool> couldJoin(saved.size());
    for (const ir::NodeId node : fusible)
        if (const ir::Graph::Index origin = saved.originOf(node);
            origin != ir::Graph::none && kindOf(node) == saved[origin].kind && ir::computes(kindOf(node)))
            couldJoin[origin] = true;
    for (const ir::Guard& guard : program.guards)
        fusible.insert({guard.node, guard.branch});

    if (program.refusals.empty())
        return;
    const std::vector<std::int64_t> runs = countRuns(run, {});
    const auto isFusible = [&](ir::Graph::Index index) {
        return index != ir::Graph::none && couldJoin[index];
    };
    for (const ir::Refusal& refusal : program.refusals) {
        const ir::Graph::Index origin = saved.originOf(refusal.node);
        // Autodiff writes the backward graph, so nobody can mend that.
        if (origin != ir::Graph::none && runs[refusal.node] > 0 &&
            ir::enclosingPlan(program, refusal.plan, ir::PlanKind::Backward) == 0)
            unfused.push_back(
                {&refusal, kindOf(refusal.node), origin,
                 std::ranges::any_of(saved.definitions(origin), isFusible, &ir::Graph::Definition::node),
                 std::ranges::any_of(saved.users(origin), isFusible)});
    }
}

const OpCosts& Evidence::opCosts() const {
    return opCosts_ ? *opCosts_ : opCosts_.emplace(run, steady);
}

const WhatIf* Evidence::whatIf(std::int64_t device) const {
    const auto found = std::ranges::find(breakdown.devices, device, &Breakdown::Device::index);
    if (!WhatIf::appliesTo(run, steady) || device == Breakdown::cpu || found == breakdown.devices.end())
        return nullptr;
    return &whatIfs_.try_emplace(device, run, breakdown, *found, steady).first->second;
}

const Breakdown::Device* Evidence::mainGpu() const {
    const Breakdown::Device* device = breakdown.worstIn({Part::Matrix, Part::Elementwise, Part::Reduction});
    return device != nullptr && device->index != Breakdown::cpu ? device : nullptr;
}

std::int64_t Evidence::timeOf(ir::NodeId node) const {
    const auto cost = costs.find(node);
    if (cost == costs.end())
        return 0;
    const double each = run.hasLaunches() ? cost->second.gpuNs : cost->second.hostNs;
    return static_cast<std::int64_t>(each * static_cast<double>(steady.isOfWholeTrace() ? 1 : callCount()));
}

double Evidence::launchesOf(ir::NodeId node) const {
    const auto cost = costs.find(node);
    return cost == costs.end() ? 0 : cost->second.launches;
}

std::string_view Evidence::kindOf(ir::NodeId node) const {
    return versions_[node] != nullptr ? std::string_view(versions_[node]->kind) : std::string_view();
}

std::string Evidence::at(ir::NodeId node) const {
    const std::string label = ir::sourceLabel(program, node);
    return label.empty() ? "" : " at " + label;
}

std::string Evidence::places(const Finding& finding) const {
    std::string first = at(finding.nodes.front());
    if (finding.nodes.size() == 1)
        return first;
    return concat(" in ", plural(std::ssize(finding.nodes), "place"),
                  first.empty() ? "" : ", the costliest" + first);
}

std::string Evidence::jit(std::string_view function) const {
    return run::jitFunction(function, run::jitNamesOf(run.setup.torch));
}

std::string_view Evidence::caveat() const {
    return run.device == run::Device::Preview ? " This rests on CPU times from a preview." : "";
}

std::string Evidence::subject(const Breakdown::Device& device) const {
    return breakdown.devices.size() > 1     ? device.name()
           : device.index == Breakdown::cpu ? "The model"
                                            : "The GPU";
}

Estimated Evidence::savingByFusing(const std::unordered_set<ir::NodeId>& nodes) const {
    const auto timeOnceFused = [&](const GpuEstimate::Kernel& kernel) {
        const bool goes = nodes.contains(kernel.event.node) && kernel.part != Part::Matrix &&
                          kernel.part != Part::Communication;
        return goes ? std::nullopt : std::optional(kernel.time);
    };
    return estimate != nullptr ? estimate->saving(timeOnceFused) : Estimated();
}

void Evidence::place(const std::vector<const UnfusedOp*>& ops, Finding& finding) const {
    std::vector<const UnfusedOp*> sorted = ops;
    std::ranges::stable_sort(sorted, std::greater(), [&](const UnfusedOp* op) {
        return std::pair(timeOf(op->refusal->node), launchesOf(op->refusal->node));
    });
    finding.plan = sorted.front()->refusal->plan;
    std::unordered_set<ir::Graph::Index> places; // Fallbacks and unrolled loops hold copies of one op.
    std::unordered_set<ir::NodeId> nodes;
    for (const UnfusedOp* op : sorted) {
        nodes.insert(op->refusal->node);
        if (places.insert(op->origin).second)
            finding.nodes.push_back(op->refusal->node);
        finding.stakeNs += timeOf(op->refusal->node);
        finding.launches += run.isVirtual() ? launchesOf(op->refusal->node) : 0;
    }
    finding.saving = savingByFusing(nodes);
}

} // namespace fusescope::analysis::rules
