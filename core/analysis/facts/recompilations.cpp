#include "core/analysis/facts/recompilations.h"

#include "core/ir/compile/failed_guard.h"
#include "core/support/text.h"

#include <map>

namespace fusescope::analysis {

std::string Recompilation::inWords() const {
    return failure->actual == "changed"
               ? subject + " changed"
               : concat(subject, " was ", failure->actual, ", not ", failure->expected);
}

std::vector<Recompilation> recompilationsOf(const run::Run& run) {
    const ir::Program& program = run.program;
    std::map<ir::PlanId, const run::GuardOutcome*> closest;
    for (const run::GuardOutcome& outcome : run.trace.guardOutcomes) {
        if (outcome.recompiled == 0)
            continue;
        const run::GuardOutcome*& best = closest[outcome.recompiled];
        if (best == nullptr || program.guards[outcome.guard].plan > program.guards[best->guard].plan)
            best = &outcome;
    }
    std::vector<std::int64_t> backwardNs(static_cast<std::size_t>(program.plans.size()) + 1);
    for (const ir::Plan& plan : program.plans)
        backwardNs[plan.parent] +=
            run.device == run::Device::Preview ? 0 : plan.compileNs; // A preview compiles both at once.
    std::vector<Recompilation> all;
    for (const auto& [plan, failure] : closest) {
        const std::string& expression = program.guards[failure->guard].expression;
        all.push_back(
            {plan, failure,
             expression.empty() ? "an input's " + failure->property : ir::readFailedGuard(expression).subject,
             program.plans[plan].compileNs + backwardNs[plan]});
    }
    return all;
}

} // namespace fusescope::analysis
