#include "core/analysis/torchscript/warmup_costs.h"

#include "core/analysis/sums/scope.h"
#include "core/ir/kinds.h"
#include "core/support/median.h"

#include <cmath>

namespace fusescope::analysis::rules {
namespace {

/// Tells which failure made a plan do work in a call.
class Causes {
public:
    explicit Causes(const run::Run& run) : plans_(run.program.plans) {
        for (const run::GuardOutcome& outcome : run.trace.guardOutcomes)
            if (const ir::Guard& guard = run.program.guards[outcome.guard];
                outcome.failures > 0 && !isAutogradsOwn(guard))
                taken_[{guard.fallback, outcome.call}] = outcome.guard;
    }

    /// The guard of the nearest fallback that the plan is or lies in, and that the call took; or 0. A
    /// fallback is also prepared when its guard is made, which is no failure's doing.
    ir::GuardId of(ir::PlanId plan, run::CallId call) const {
        for (; plan != 0; plan = plans_[plan].parent)
            if (const auto found = taken_.find({plan, call}); found != taken_.end())
                return found->second;
        return 0;
    }

private:
    const Table<ir::Plan>& plans_;
    std::map<std::pair<ir::PlanId, run::CallId>, ir::GuardId> taken_;
};

} // namespace

bool isAutogradsOwn(const ir::Guard& guard) {
    return guard.kind == ir::kind::gradientGuard;
}

std::map<ir::GuardId, WarmUpCost> warmUpCosts(const run::Run& run) {
    const ir::Program& program = run.program;
    const Causes causes(run);
    std::map<ir::GuardId, WarmUpCost> costs;
    for (const ir::Group& group : program.groups)
        ++costs[causes.of(group.plan, group.call)].groups;
    std::map<run::CallId, std::map<ir::GuardId, double>> weights;
    for (const ir::Pass& pass : program.passes)
        weights[pass.call][causes.of(pass.plan, pass.call)] += static_cast<double>(pass.durationNs + 1);
    // A bailout has no plan of its own: all that its call did is its doing.
    for (const run::GuardOutcome& outcome : run.trace.guardOutcomes)
        if (outcome.failures > 0 && program.guards[outcome.guard].kind == ir::kind::bailOut)
            weights[outcome.call] = {{outcome.guard, 1}};
    // Larger inputs are no fault, so a call is compared with steady calls on the same ones.
    std::map<std::string_view, std::vector<std::int64_t>> steadyTimes;
    for (const run::Call& call : run.trace.calls)
        if (isSteady(call))
            steadyTimes[call.inputs].push_back(call.durationNs());

    for (run::CallId id = 1; id <= run.trace.calls.size(); ++id) {
        const run::Call& call = run.trace.calls[id];
        if (isSteady(call))
            continue;
        const std::vector<std::int64_t>& same = steadyTimes[call.inputs];
        const std::int64_t excess =
            std::max(same.empty() ? 0 : call.durationNs() - median(same), call.passesNs + call.compilationNs);
        auto& shares = weights.try_emplace(id, std::map<ir::GuardId, double>{{0, 1}}).first->second;
        double whole = 0;
        for (const auto& share : shares)
            whole += share.second;
        for (const auto& [guard, weight] : shares) {
            const auto partOf = [share = weight / whole](std::int64_t time) -> std::int64_t {
                return std::llround(share * static_cast<double>(time));
            };
            WarmUpCost& cost = costs[guard];
            cost.totalNs += partOf(excess);
            cost.passesNs += partOf(call.passesNs);
            cost.compilationNs += partOf(call.compilationNs);
            if (partOf(excess) > cost.worstNs) {
                cost.worstNs = partOf(excess);
                cost.worstCall = id;
            }
        }
    }
    return costs;
}

} // namespace fusescope::analysis::rules
