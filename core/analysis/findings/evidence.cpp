#include "core/analysis/findings/evidence.h"

#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/profiler/environment.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

bool couldFuse(const ir::Refusal& refusal) {
    return refusal.reason != "unsupported-op" && refusal.reason != "unsupported-type" &&
           refusal.reason != "device";
}

} // namespace

Evidence::Evidence(const profiler::Run& whole)
    : run(whole), program(whole.program), trace(whole.trace),
      steady(whole.device == profiler::Device::Imported ? Scope() : steadyCalls(whole.trace)),
      costs(nodeCosts(whole.trace, steady)), versions_(whole.program.nodes.size() + 1) {
    for (const ir::Node& version : program.versions)
        versions_[version.id] = &version;
    std::vector<std::int64_t> times;
    for (const profiler::Call& call : trace.calls)
        if (isSteady(call))
            times.push_back(call.durationNs());
    std::ranges::sort(times);
    steadyNs_ = times.empty() ? 0 : times[(times.size() - 1) / 2];
    findUnfused();
}

void Evidence::findUnfused() {
    std::map<ir::PlanId, std::vector<const ir::Refusal*>> byPlan;
    for (const ir::Refusal& refusal : program.refusals) {
        byPlan[refusal.plan].push_back(&refusal);
        if (couldFuse(refusal))
            fusible.insert(refusal.node);
    }
    for (const ir::Group& group : program.groups) {
        fusible.insert(group.node);
        fusible.insert(program.nodes[group.node].origins.begin(), program.nodes[group.node].origins.end());
    }
    for (const ir::Guard& guard : program.guards)
        fusible.insert({guard.node, guard.branch}); // They stand between a group and its neighbours.

    std::unordered_set<ir::NodeId> ran;
    if (!byPlan.empty())
        for (const profiler::Event& event : trace.events)
            if (event.kind == profiler::EventKind::Node)
                ran.insert(event.node);
    for (const auto& [plan, refusals] : byPlan) {
        if (std::ranges::none_of(refusals,
                                 [&](const ir::Refusal* refusal) { return ran.contains(refusal->node); }))
            continue;
        const ir::PassId last = ir::lastPass(program, plan);
        const ir::Graph graph(program, last == 0 ? 0 : program.passes[last].graph);
        const auto isFusible = [&](ir::Graph::Index index) {
            return index != ir::Graph::none && fusible.contains(graph[index].id);
        };
        for (const ir::Refusal* refusal : refusals) {
            const ir::Graph::Index index = graph.indexOf(refusal->node);
            if (index != ir::Graph::none && ran.contains(refusal->node))
                unfused.push_back(
                    {refusal, graph[index].kind,
                     std::ranges::any_of(graph.definitions(index), isFusible, &ir::Graph::Definition::node),
                     std::ranges::any_of(graph.users(index), isFusible)});
        }
    }
}

std::int64_t Evidence::timeOf(ir::NodeId node) const {
    const auto cost = costs.find(node);
    if (cost == costs.end())
        return 0;
    const double each = run.gpuMeasured ? cost->second.gpuNs : cost->second.hostNs;
    return static_cast<std::int64_t>(each *
                                     static_cast<double>(std::max<std::size_t>(steady.calls.size(), 1)));
}

std::int64_t Evidence::excessOf(profiler::CallId call) const {
    // A steady call has only its fallback to show for a failed guard, and larger inputs are no fault.
    const profiler::Call& made = trace.calls[call];
    if (isSteady(made))
        return 0;
    const auto same = std::ranges::find_if(trace.calls, [&](const profiler::Call& other) {
        return isSteady(other) && other.inputs == made.inputs;
    });
    if (same == trace.calls.end())
        return made.passesNs + made.compilationNs;
    return std::max(made.durationNs() - same->durationNs(), made.passesNs + made.compilationNs);
}

std::string_view Evidence::kindOf(ir::NodeId node) const {
    return versions_[node] != nullptr ? std::string_view(versions_[node]->kind) : std::string_view();
}

std::string Evidence::setting(const std::string& key) const {
    return profiler::fact(run, key);
}

std::string Evidence::at(ir::NodeId node) const {
    const std::string label = ir::sourceLabel(program, node);
    return label.empty() ? "" : " at " + label;
}

std::string_view Evidence::caveat() const {
    return run.device == profiler::Device::Preview ? " This rests on CPU times from a preview." : "";
}

void Evidence::place(const std::vector<const UnfusedOp*>& ops, Finding& finding) const {
    std::vector<const UnfusedOp*> sorted = ops;
    std::ranges::stable_sort(sorted, std::greater(),
                             [&](const UnfusedOp* op) { return timeOf(op->refusal->node); });
    finding.plan = sorted.front()->refusal->plan;
    for (const UnfusedOp* op : sorted) {
        finding.nodes.push_back(op->refusal->node);
        finding.stakeNs += timeOf(op->refusal->node);
    }
}

ir::Graph tracedGraph(const Evidence& evidence) {
    const ir::PassId pass = ir::passAt(evidence.program, ir::topPlan, ir::Stage::Inlined);
    return {evidence.program,
            pass != 0 && evidence.setting("traced") == "true" ? evidence.program.passes[pass].graph : 0};
}

} // namespace fusescope::analysis::rules
