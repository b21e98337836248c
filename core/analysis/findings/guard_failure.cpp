#include "core/analysis/findings/rules.h"

#include "core/ir/passes.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>

namespace fusescope::analysis::rules {
namespace {

using profiler::GuardOutcome;

std::string adviceFor(const ir::Guard& guard, const GuardOutcome& failure) {
    const auto rank = [](const std::string& shape) {
        return shape == "[]" ? -1 : std::ranges::count(shape, ',');
    };
    if (failure.property == "dtype" || failure.property == "device")
        return concat("No strategy generalizes over ", failure.property,
                      ": convert the input before the call.");
    if (failure.property == "strides")
        return "No strategy generalizes over memory layout: call .contiguous() on the input first.";
    if (failure.property == "requires_grad")
        return "Keep grad mode, and which inputs require gradients, the same from call to call.";
    if (rank(failure.expected) != rank(failure.actual))
        return "No strategy generalizes over the number of dimensions: reshape the input to one rank.";
    if (guard.kind == "prim::BailOut")
        return "This design specializes on exact shapes; today's executor can do better with --strategy "
               "dynamic:20.";
    if (guard.kind == "prim::TensorExprDynamicGuard")
        return "A dynamic guard still fixes sizes that were 1, and ties sizes that were equal. Warm up first "
               "with "
               "sizes that are above 1 and differ from each other.";
    return "torch.jit.set_fusion_strategy([(\"DYNAMIC\", 20)]) compiles one kernel for all sizes; try it "
           "here "
           "with --strategy dynamic:20. Or pad inputs to a few fixed shapes.";
}

/// "%x", or "input 2" where the graph does not hold the guard.
std::string valueName(const ir::Program& program, const ir::Guard& guard, int input) {
    const ir::PassId last = ir::lastPass(program, guard.plan);
    const ir::Graph graph(program, last == 0 ? 0 : program.passes[last].graph);
    const ir::Node* node = graph.find(guard.node);
    const std::size_t index = input + (guard.kind == "prim::BailOut" ? 1 : 0); // After its template.
    return node != nullptr && index < node->inputs.size() ? '%' + program.values[node->inputs[index]]
                                                          : concat("input ", input + 1);
}

} // namespace

void guardFailure(const Evidence& evidence, Findings& findings) {
    std::map<std::string, std::vector<const GuardOutcome*>> byProperty;
    for (const GuardOutcome& outcome : evidence.trace.guardOutcomes)
        if (outcome.failures > 0)
            byProperty[outcome.property].push_back(&outcome);
    for (const auto& [property, failures] : byProperty) {
        const GuardOutcome& first = *failures.front();
        const ir::Guard& guard = evidence.program.guards[first.guard];
        Finding finding{.code = "guard-failure",
                        .advice = adviceFor(guard, first),
                        .plan = guard.plan,
                        .call = first.call};
        std::set<profiler::CallId> calls;
        std::set<ir::GuardId> guards;
        int recompiled = 0;
        for (const GuardOutcome* failure : failures) {
            if (guards.insert(failure->guard).second)
                finding.nodes.push_back(evidence.program.guards[failure->guard].node);
            if (calls.insert(failure->call).second) {
                finding.stakeNs += evidence.excessOf(failure->call);
                recompiled += evidence.trace.calls[failure->call].groupsCompiled;
            }
        }
        finding.title = concat(guards.size() == 1 ? "A guard" : plural(std::ssize(guards), "guard"),
                               " failed on ", property, ", first on call ", first.call);
        finding.message =
            concat("On call ", first.call, ", ", guard.kind, evidence.at(guard.node), " expected ", property,
                   ' ', first.expected, " for ", valueName(evidence.program, guard, first.input), " and got ",
                   first.actual, ". ", plural(std::ssize(calls), "call"), " took a fallback for this reason",
                   recompiled > 0 ? concat(", and compiled ", plural(recompiled, "more group"), '.') : ".");
        findings.push_back(std::move(finding));
    }
}

} // namespace fusescope::analysis::rules
