#include "core/analysis/facts/recompilations.h"

#include "core/ir/compile/failed_guard.h"
#include "core/ir/passes.h"
#include "core/support/text.h"

#include <map>

namespace fusescope::analysis {

std::string Recompilation::inWords() const {
    return failure.actual == "changed" ? subject + " changed"
                                       : concat(subject, " was ", failure.actual, ", not ", failure.expected);
}

std::vector<Recompilation> recompilationsOf(const run::Run& run) {
    const ir::Program& program = run.program;
    std::map<ir::PlanId, run::GuardOutcome> closest;
    const auto consider = [&](const run::GuardOutcome& outcome) {
        run::GuardOutcome& best = closest[outcome.recompiled];
        if (best.guard == 0 || program.guards[outcome.guard].plan > program.guards[best.guard].plan)
            best = outcome;
    };
    for (const run::GuardOutcome& outcome : run.trace.guardOutcomes)
        if (outcome.recompiled != 0)
            consider(outcome);
    // A log has no calls, and notes on the guard itself which plan came of its failure.
    for (ir::GuardId id = 1; id <= program.guards.size() && run.isCompiled(); ++id) {
        if (program.guards[id].fallback == 0)
            continue;
        const ir::FailedGuard read = ir::readFailedGuard(program.guards[id].expression);
        consider({0, id, 0, 1, 0, read.property, read.expected,
                  read.actual.empty() ? "something else" : read.actual, "", program.guards[id].fallback});
    }
    std::vector<std::int64_t> backwardNs(static_cast<std::size_t>(program.plans.size()) + 1);
    for (const ir::Plan& plan : program.plans)
        backwardNs[ir::enclosingPlan(program, plan.parent, ir::PlanKind::Frame)] += plan.compileNs;
    std::vector<Recompilation> all;
    for (const auto& [plan, failure] : closest) {
        const std::string& expression = program.guards[failure.guard].expression;
        all.push_back(
            {plan, failure,
             expression.empty() ? "an input's " + failure.property : ir::readFailedGuard(expression).subject,
             program.plans[plan].compileNs + backwardNs[plan]});
    }
    return all;
}

} // namespace fusescope::analysis
