#include "core/analysis/facts/step_work.h"

#include "core/analysis/facts/fusion_summary.h"
#include "core/analysis/sums/cache.h"
#include "core/ir/passes.h"
#include "core/ir/running_modules.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>

namespace fusescope::analysis {

StepNodes::StepNodes(const ir::Program& program)
    : program_(program), rows_(program.nodes.size() + 1), isInModel_(program.modules.size() + 2) {
    for (const ir::StepNode& row : program.stepNodes)
        rows_[row.node] = &row;
    for (ir::ModuleId id = program.modules.size(); id > 1; --id)
        if (isInModel_[id] || program.modules[id].parameters > 0)
            isInModel_[id] = isInModel_[program.modules[id].parent] = true;
    isInModel_[0] = isInModel_[1] = false;
    for (ir::ModuleId id = 2; id <= program.modules.size(); ++id)
        isInModel_[id] = isInModel_[id] || isInModel_[program.modules[id].parent];
}

bool StepNodes::isModels(ir::NodeId node) const {
    return isEager(node) && isInModel_[program_.nodes[node].module];
}

double NodeCost::*measureOf(const run::Run& run) {
    return run.gpuMeasured ? &NodeCost::gpuNs : run.isVirtual() ? &NodeCost::launches : &NodeCost::hostNs;
}

std::string costInWords(const run::Run& run, double cost) {
    return run.isVirtual() ? concat(formatAverage(cost), cost == 1 ? " launch" : " launches")
                           : formatDuration(std::llround(cost));
}

const char* measureInWords(const run::Run& run) {
    return run.gpuMeasured ? "GPU time" : run.isVirtual() ? "launches" : "time in ops";
}

std::vector<ModuleWork> workByModule(const run::Run& run, const Scope& scope) {
    const run::Trace& trace = run.trace;
    const ir::Program& program = run.program;
    const StepNodes nodes(program);
    ir::RunningModules modules(program);
    std::vector<ModuleWork> work(std::max(program.modules.size(), 1) + 1);
    for (const Sums::Row& row : sumsOver(run, scope).rows) {
        const NodeCost cost{static_cast<double>(row.ownNs), row.onGpu() ? static_cast<double>(row.ns) : 0,
                            row.kind == run::EventKind::Kernel ? static_cast<double>(row.count) : 0};
        ModuleWork& own = work[row.node != 0 ? modules.of(row.node, row.graph) : 1];
        own.all += cost;
        own.compiled += nodes.isCompiled(row.node) ? cost : NodeCost();
    }
    const auto count = static_cast<double>(scope.count(trace));
    for (ir::ModuleId id = static_cast<ir::ModuleId>(work.size()) - 1; id >= 0; --id) {
        if (id > 0) {
            ModuleWork& outer = work[program.modules.has(id) ? program.modules[id].parent : 0];
            outer.all += work[id].all;
            outer.compiled += work[id].compiled;
        }
        for (NodeCost* cost : {&work[id].all, &work[id].compiled})
            *cost = {std::max(cost->hostNs, 0.0) / count, cost->gpuNs / count, cost->launches / count};
    }
    return work;
}

ir::PlanId costliestPlan(const run::Run& run) {
    const ir::Program& program = run.program;
    if (run.trace.steps.empty())
        return ir::mainPlan(program);
    const NodeCosts costs = nodeCosts(run, usualScope(run));
    const StepNodes nodes(program);
    std::map<ir::PlanId, double> totals;
    for (ir::PlanId plan = 1; plan <= program.plans.size(); ++plan) {
        const ir::PassId last = ir::lastPass(program, plan);
        const ir::Plan& row = program.plans[plan];
        // A backward graph is best found from its forward graph.
        const bool isBackward = row.kind == ir::PlanKind::Backward || row.kind == ir::PlanKind::StepBackward;
        for (const ir::VersionId version :
             last != 0 ? program.graphs[program.passes[last].graph] : ir::Snapshot())
            if (const auto cost = costs.find(program.versions[version].id);
                cost != costs.end() && !nodes.isGraph(cost->first))
                totals[isBackward && row.parent != 0 ? row.parent : plan] += cost->second.*measureOf(run);
    }
    const auto most = std::ranges::max_element(totals, {}, [](const auto& each) { return each.second; });
    return most != totals.end() && most->second > 0 && ir::lastPass(program, most->first) != 0
               ? most->first
               : ir::mainPlan(program);
}

} // namespace fusescope::analysis
