#include "core/analysis/torchscript/rules.h"

#include "core/support/text.h"

#include <set>

namespace fusescope::analysis::rules {

void specializationsExhausted(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    Finding finding{.code = "specializations-exhausted",
                    .title = "The strategy is used up: new inputs run unfused"};
    std::set<run::CallId> calls;
    std::set<ir::GuardId> guards;
    for (const run::GuardOutcome& outcome : evidence.trace.guardOutcomes) {
        const ir::Guard& guard = program.guards[outcome.guard];
        if (outcome.failures == 0 || guard.fallback == 0 || program.plans[guard.fallback].depthLeft > 0)
            continue;
        if (calls.empty())
            finding.plan = guard.plan;
        if (guards.insert(outcome.guard).second)
            finding.nodes.push_back(guard.node);
        calls.insert(outcome.call);
    }
    if (calls.empty())
        return;
    for (const UnfusedOp& op : evidence.unfused)
        if (op.refusal->reason == "depth-exhausted") {
            finding.stakeNs += evidence.timeOf(op.refusal->node);
            finding.launches += evidence.run.isVirtual() ? evidence.launchesOf(op.refusal->node) : 0;
        }
    finding.call = *calls.begin();
    finding.message =
        concat("The strategy ", evidence.run.setup.strategy, " allows ",
               plural(program.plans[1].depthLeft, "specialization"), ". On call ", finding.call,
               " the last one's guard", evidence.at(finding.nodes.front()), " failed too, so ",
               plural(std::ssize(calls), "call"), " went through every guard and then ran op by op.");
    finding.advice =
        "Give fewer kinds of input (ranks, dtypes, layouts), or more depth, as in the strategy dynamic:40.";
    finding.setting = {"--strategy", "dynamic:40"};
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
