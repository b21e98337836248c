#include "importers/earlier_plans.h"

#include "core/ir/passes.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <set>

namespace fusescope::importers {
namespace {

/// Returns the new id of each old one, which is 0 for a row that is gone.
template <class Row, class Keep>
std::vector<Id> keepRows(Table<Row>& rows, Keep keep) {
    std::vector<Id> renumbered{0};
    Table<Row> kept;
    for (Id id = 1; id <= rows.size(); ++id)
        renumbered.push_back(keep(rows[id]) ? kept.add(std::move(rows[id])) : 0);
    rows = std::move(kept);
    return renumbered;
}

std::set<ir::PlanId> plansUsed(const run::Run& run, ir::PlanId lastEarlier) {
    const ir::Program& program = run.program;
    std::set<ir::PlanId> used;
    std::map<std::string, ir::PlanId> byRange; // The latest, where Dynamo was reset and used an id again.
    for (ir::PlanId id = 1; id <= program.plans.size(); ++id) {
        if (const ir::Plan& plan = program.plans[id]; plan.parent == 0)
            byRange[concat("Torch-Compiled Region: ", plan.frame, '/', plan.recompilation)] = id;
        if (id > lastEarlier)
            used.insert({id, ir::enclosingPlan(program, id, ir::PlanKind::Frame)});
    }
    for (const std::string& name : run.trace.names)
        if (const auto found = byRange.find(name); found != byRange.end())
            used.insert(found->second);
    for (const run::GuardOutcome& outcome : run.trace.guardOutcomes)
        used.insert(program.guards[outcome.guard].plan);
    for (ir::PlanId id = 1; id <= program.plans.size(); ++id)
        if (program.plans[id].parent != 0 && used.contains(program.plans[id].parent))
            used.insert(id);
    return used;
}

} // namespace

void dropUnusedPlans(run::Run& run, ir::PlanId lastEarlier) {
    ir::Program& program = run.program;
    const std::set<ir::PlanId> used = plansUsed(run, lastEarlier);
    ir::PlanId next = 0;
    const std::vector<Id> plans = keepRows(program.plans, [&](ir::Plan&) { return used.contains(++next); });
    const auto follow = [&](auto& row) {
        row.plan = plans[row.plan];
        return row.plan != 0;
    };
    keepRows(program.passes, follow);
    keepRows(program.refusals, follow);
    keepRows(program.cacheLookups, follow);
    const std::vector<Id> tensors = keepRows(program.tensors, follow);
    for (Id id = 1; id <= program.tensors.size(); ++id)
        program.tensors[id].reuses = tensors[program.tensors[id].reuses];
    for (Id id = 1; id <= program.compileTimes.size(); ++id)
        follow(program.compileTimes[id]);
    keepRows(program.breaks, [&](ir::GraphBreak& broken) {
        broken.resumed = plans[broken.resumed];
        return follow(broken);
    });
    const std::vector<Id> guards = keepRows(program.guards, follow);
    const std::vector<Id> groups = keepRows(program.groups, follow);
    keepRows(program.builds, [&](ir::KernelBuild& build) {
        build.group = groups[build.group];
        return build.group != 0;
    });
    keepRows(run.mismatches, [&](run::Mismatch& mismatch) {
        mismatch.group = groups[mismatch.group];
        return mismatch.call != 0;
    });
    keepRows(run.defects, [&](run::Defect& defect) {
        defect.group = groups[defect.group];
        return defect.call != 0;
    });
    for (ir::PlanId id = 1; id <= program.plans.size(); ++id)
        program.plans[id].parent = plans[program.plans[id].parent];
    for (Id id = 1; id <= run.trace.guardOutcomes.size(); ++id) {
        run::GuardOutcome& outcome = run.trace.guardOutcomes[id];
        outcome.guard = guards[outcome.guard];
        outcome.recompiled = plans[outcome.recompiled];
    }
}

} // namespace fusescope::importers
