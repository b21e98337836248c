// Dynamo tries every older plan, and gives the first guard that each fails. Most of those plans were for
// another kind of call, such as a prefill beside a decode, and their failures explain nothing. The cause is
// the failure of the plan that is most like the new one, which shows in how many of its guards the new one
// shares. A failure that has led to a plan already, as a changed size leads to a dynamic one, is passed over
// if that plan failed for another reason.

#include "core/analysis/facts/recompilations.h"

#include "core/ir/passes.h"
#include "core/support/text.h"

#include <map>
#include <set>

namespace fusescope::analysis {
namespace {

using ir::Differs;

/// A redacted session has only the property.
ir::FailedGuard guardOf(const ir::Guard& guard, const std::string& property) {
    if (!guard.expression.empty())
        return ir::readFailedGuard(guard.expression);
    ir::FailedGuard known{Differs::Other, "an input's " + property};
    for (const Differs differs : {Differs::Size, Differs::Stride, Differs::Dtype, Differs::Device,
                                  Differs::RequiresGrad, Differs::Value, Differs::Object, Differs::Mode})
        if (ir::FailedGuard{differs}.property() == property)
            known.differs = differs;
    return known;
}

/// Dynamo checks the global state first, then what the arguments are, and sizes last.
int stagesLeftAfter(Differs differs) {
    return differs <= Differs::View ? 0 : differs == Differs::Number ? 1 : differs == Differs::Mode ? 3 : 2;
}

class Distances {
public:
    explicit Distances(const ir::Program& program)
        : assumed_(static_cast<std::size_t>(program.plans.size()) + 1) {
        for (const ir::Guard& guard : program.guards)
            if (!guard.kind.empty() && !guard.expression.empty())
                assumed_[guard.plan].insert(guard.expression);
    }

    /// The less, the nearer.
    auto between(ir::PlanId older, ir::PlanId newer, Differs failed) const {
        int ofTensors = 0;
        int others = 0;
        for (const std::string_view guard : assumed_[older])
            if (!assumed_[newer].empty() && !assumed_[newer].contains(guard))
                ++(guard.starts_with("check_tensor") || contains(guard, ".size()") ||
                           contains(guard, ".stride()")
                       ? ofTensors
                       : others);
        const int left = stagesLeftAfter(failed);
        // The guard on the global state is not among those that are kept.
        return std::tuple(failed == Differs::Mode ? others + 1 : std::max(others, std::min(left, 1)), left,
                          ofTensors, -older);
    }

private:
    std::vector<std::set<std::string_view>> assumed_;
};

} // namespace

std::string Recompilation::inWords() const {
    if (guard.differs == Differs::Other && guard.expected.empty())
        return concat('`', guard.subject, "` did not hold");
    if (failure.actual == "changed" || (guard.expected.empty() && failure.actual == "something else"))
        return guard.subject + " changed";
    if (failure.actual == "something else")
        return concat(guard.subject, " was not ", failure.expected);
    return concat(guard.subject, " was ", failure.actual,
                  failure.expected == "as it was" ? "" : ", not " + failure.expected);
}

std::vector<Recompilation> recompilationsOf(const run::Run& run) {
    const ir::Program& program = run.program;
    std::vector<run::GuardOutcome> failures;
    std::ranges::copy_if(run.trace.guardOutcomes, std::back_inserter(failures),
                         &run::GuardOutcome::recompiled);
    // A log has no calls, and notes on the guard itself which plan came of its failure.
    for (ir::GuardId id = 1; id <= program.guards.size() && run.isCompiled(); ++id) {
        if (program.guards[id].fallback == 0)
            continue;
        const ir::FailedGuard read = ir::readFailedGuard(program.guards[id].expression);
        failures.push_back(
            {0, id, 0, 1, 0, read.property(), read.expected.empty() ? "as it was" : read.expected,
             read.actual.empty() ? "something else" : read.actual, "", program.guards[id].fallback});
    }
    if (failures.empty())
        return {};
    std::vector<std::int64_t> backwardNs(static_cast<std::size_t>(program.plans.size()) + 1);
    for (const ir::Plan& plan : program.plans)
        backwardNs[ir::enclosingPlan(program, plan.parent, ir::PlanKind::Frame)] += plan.compileNs;
    const Distances distances(program);
    const auto distanceOf = [&](const Recompilation& each) {
        return distances.between(program.guards[each.failure.guard].plan, each.plan, each.guard.differs);
    };
    std::map<ir::PlanId, std::vector<Recompilation>> candidates;
    for (const run::GuardOutcome& failure : failures) {
        const ir::PlanId plan = failure.recompiled;
        candidates[plan].push_back({plan, failure, guardOf(program.guards[failure.guard], failure.property),
                                    program.plans[plan].compileNs + backwardNs[plan]});
    }
    const auto olderPlanOf = [&](const Recompilation& each) {
        return program.guards[each.failure.guard].plan;
    };
    std::multimap<std::pair<ir::PlanId, std::string>, ir::PlanId> ledTo;
    std::vector<Recompilation> all;
    for (const auto& entry : candidates) {
        std::map<ir::PlanId, std::string> subjects;
        for (const Recompilation& each : entry.second)
            subjects[olderPlanOf(each)] = each.guard.subject;
        const auto isAnswered = [&](const Recompilation& each) {
            const auto [first, last] = ledTo.equal_range({olderPlanOf(each), each.guard.subject});
            return std::any_of(first, last, [&](const auto& answer) {
                const auto own = subjects.find(answer.second);
                return own != subjects.end() && own->second != each.guard.subject;
            });
        };
        const Recompilation& cause =
            all.emplace_back(*std::ranges::min_element(entry.second, {}, [&](const Recompilation& each) {
                return std::pair(isAnswered(each), distanceOf(each));
            }));
        ledTo.insert({{olderPlanOf(cause), cause.guard.subject}, cause.plan});
    }
    return all;
}

} // namespace fusescope::analysis
