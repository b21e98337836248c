#include "core/ir/passes.h"

#include "core/ir/kinds.h"

#include <algorithm>

namespace fusescope::ir {
namespace {

template <class Predicate>
PassId lastMatching(const Program& program, PlanId plan, PassId from, Predicate matches) {
    for (PassId pass = from; pass > 0; --pass)
        if (program.passes[pass].plan == plan && matches(program.passes[pass]))
            return pass;
    return 0;
}

bool anyPass(const Pass& /*pass*/) {
    return true;
}

} // namespace

PlanId mainPlan(const Program& program) {
    if (program.passes.empty())
        return topPlan;
    const PlanId first = program.passes[1].plan;
    const PlanId next = program.passes.has(2) ? program.passes[2].plan : first;
    const bool isCut = isFromDynamo(program) && program.plans[next].parent == first &&
                       program.plans[next].kind == PlanKind::Forward;
    return isCut ? next : first;
}

std::vector<PassId> passesOf(const Program& program, PlanId plan) {
    std::vector<PassId> passes;
    for (PassId pass = 1; pass <= program.passes.size(); ++pass)
        if (program.passes[pass].plan == plan)
            passes.push_back(pass);
    return passes;
}

PassId passAt(const Program& program, PlanId plan, Stage stage) {
    return lastMatching(program, plan, program.passes.size(),
                        [stage](const Pass& pass) { return pass.stage == stage; });
}

PassId lastPass(const Program& program, PlanId plan) {
    return lastMatching(program, plan, program.passes.size(), anyPass);
}

PassId passBeforeFusion(const Program& program, PlanId plan) {
    const std::vector<PassId> passes = passesOf(program, plan);
    if (passes.size() < 2)
        return 0;
    // Lowering already puts ops together in loops, so it is a part of fusion.
    if (const PassId lowered = passAt(program, plan, Stage::Scheduled); lowered > passes.front())
        return previousPass(program, lowered);
    for (const Stage stage : {Stage::Profiled, Stage::Inlined, Stage::Saved})
        if (const PassId pass = passAt(program, plan, stage); pass != 0 && pass < passes.back())
            return pass;
    return passes.front();
}

NodeId startOfPlan(const Program& program, PlanId plan) {
    const PassId pass = lastPass(program, plan);
    return pass == 0 || program.graphs[program.passes[pass].graph].empty()
               ? 0
               : program.versions[program.graphs[program.passes[pass].graph].front()].id;
}

NodeId endOfPlan(const Program& program, PlanId plan) {
    return startOfPlan(program, plan) == 0
               ? 0
               : program.versions[program.graphs[program.passes[lastPass(program, plan)].graph].back()].id;
}

PlanId planOf(const Program& program, NodeId node) {
    std::vector<bool> searched(static_cast<std::size_t>(program.graphs.size()) + 1);
    const auto isIt = [&](VersionId version) { return program.versions[version].id == node; };
    for (const Pass& pass : program.passes) {
        if (!searched[pass.graph] && std::ranges::any_of(program.graphs[pass.graph], isIt))
            return pass.plan;
        searched[pass.graph] = true;
    }
    return 0;
}

PassId previousPass(const Program& program, PassId pass) {
    return program.passes.has(pass) ? lastMatching(program, program.passes[pass].plan, pass - 1, anyPass) : 0;
}

bool passChanged(const Program& program, PassId pass) {
    const PassId previous = previousPass(program, pass);
    return previous == 0 || program.passes[previous].graph != program.passes[pass].graph;
}

int countNodes(const Program& program, GraphId graph) {
    if (!program.graphs.has(graph))
        return 0;
    const Snapshot& snapshot = program.graphs[graph];
    return static_cast<int>(std::count_if(snapshot.begin(), snapshot.end(), [&](VersionId version) {
        return !isBoundary(program.versions[version].kind);
    }));
}

PlanId enclosingPlan(const Program& program, PlanId plan, PlanKind kind) {
    while (plan != 0 && program.plans[plan].kind != kind)
        plan = program.plans[plan].parent;
    return plan;
}

} // namespace fusescope::ir
