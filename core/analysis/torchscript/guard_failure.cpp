#include "core/analysis/torchscript/rules.h"

#include "core/analysis/common/data_dependence.h"
#include "core/analysis/torchscript/warmup_costs.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>
#include <utility>

namespace fusescope::analysis::rules {
namespace {

using run::GuardOutcome;
using Index = ir::Graph::Index;
constexpr Index none = ir::Graph::none;

/// How the executor can be made to accept more sizes than this guard does.
std::string strategyAdvice(const Evidence& evidence, const ir::Guard& guard) {
    if (guard.kind == ir::kind::bailOut)
        return "This design specializes on exact shapes; today's executor can do better with the strategy "
               "dynamic:20.";
    if (guard.kind == ir::kind::dynamicGuard)
        return "A dynamic guard still fixes sizes that were 1, and ties sizes that were equal. Warm up first "
               "with sizes that are above 1 and differ from each other.";
    return evidence.jit("set_fusion_strategy") +
           "([(\"DYNAMIC\", 20)]) compiles one kernel for all sizes. That is "
           "the strategy dynamic:20.";
}

std::string adviceFor(const Evidence& evidence, const ir::Guard& guard, const GuardOutcome& failure) {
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
    return concat(strategyAdvice(evidence, guard), " Or pad inputs to a few fixed shapes.");
}

/// One input of a guard, in its plan's last graph.
struct CheckedValue {
    std::string name;           ///< "%x", or "input 2" where the graph does not hold the guard.
    std::vector<Index> origins; ///< Where to look for its source in the saved graph.
};

CheckedValue checkedValue(const Evidence& evidence, const ir::Guard& guard, int input) {
    const ir::PassId last = ir::lastPass(evidence.program, guard.plan);
    const ir::Graph graph(evidence.program, last == 0 ? 0 : evidence.program.passes[last].graph);
    const Index index = graph.indexOf(guard.node);
    const std::size_t position = input + (guard.kind == ir::kind::bailOut ? 1 : 0); // After its template.
    if (index == none || position >= graph[index].inputs.size())
        return {concat("input ", input + 1), evidence.saved.originsOf(guard.node)};
    // A block's input or a branch's result says nothing of where it came from, but the guarded ops do.
    const Index source = graph.definitions(index)[position].node;
    const bool isOp = source != none && ir::computes(graph[source].kind);
    return {'%' + evidence.program.values[graph[index].inputs[position]],
            evidence.saved.originsOf(isOp ? graph[source].id : guard.node)};
}

/// Whether the guard was made for the very inputs of this call, so that nothing the caller did can be at
/// fault.
bool sawTheseInputs(const Evidence& evidence, const GuardOutcome& failure) {
    const ir::PassId pass =
        ir::passAt(evidence.program, evidence.program.guards[failure.guard].plan, ir::Stage::Profiling);
    const auto& calls = evidence.trace.calls;
    return pass != 0 && calls.has(evidence.program.passes[pass].call) &&
           calls[evidence.program.passes[pass].call].inputs == calls[failure.call].inputs;
}

struct Cause {
    std::string property;
    Index sizeMaker = none;                         ///< The op that made the size, if values decide it.
    auto operator<=>(const Cause&) const = default; // NOLINT(modernize-use-nullptr): a false alarm.
};

std::map<Cause, std::vector<const GuardOutcome*>> failuresByCause(const Evidence& evidence,
                                                                  const DataDependence& dependence) {
    std::map<Cause, std::vector<const GuardOutcome*>> byCause;
    std::map<std::pair<ir::GuardId, int>, Index> makers;
    std::map<Index, Index> firstWithChooser;
    for (const GuardOutcome& outcome : evidence.trace.guardOutcomes) {
        const ir::Guard& guard = evidence.program.guards[outcome.guard];
        if (outcome.failures == 0 || isAutogradsOwn(guard))
            continue;
        if (outcome.property != "shape") {
            byCause[{outcome.property}].push_back(&outcome);
            continue;
        }
        const auto [maker, isNew] = makers.try_emplace({outcome.guard, outcome.input});
        if (isNew)
            maker->second =
                evidence.saved.nearestBefore(checkedValue(evidence, guard, outcome.input).origins,
                                             [&](Index index) { return dependence.makesSize(index); });
        if (isNew && maker->second != none)
            maker->second = firstWithChooser.try_emplace(dependence.chooserOf(maker->second), maker->second)
                                .first->second;
        byCause[{outcome.property, maker->second}].push_back(&outcome);
    }
    return byCause;
}

/// The new tensors that the loops around the guard start from.
std::vector<ir::NodeId> freshStates(const SavedGraph& saved, const ir::Guard& guard) {
    std::vector<ir::NodeId> states;
    for (const Index loop : saved.loopsAround(saved.originOf(guard.node)))
        for (const ir::Graph::Definition& state : saved.definitions(loop))
            for (const char* word : {"zeros", "ones", "full", "empty", "rand"})
                if (state.node != none && saved[state.node].kind.find(word) != std::string::npos)
                    states.push_back(saved[state.node].id);
    return states;
}

/// For a guard that fails although the calls are alike.
void blameModel(const Evidence& evidence, const ir::Guard& guard, const GuardOutcome& failure,
                Finding& finding) {
    finding.message += " The model's inputs had not changed";
    const std::vector<ir::NodeId> states = freshStates(evidence.saved, guard);
    if (failure.property == "requires_grad" && failure.actual == "False" && !states.empty()) {
        finding.message += concat(": the loop's state starts as ", evidence.kindOf(states.front()),
                                  evidence.at(states.front()),
                                  ", which needs no gradient, unlike the state of later steps.");
        finding.advice = "Call .requires_grad_() on each tensor that the loop starts from.";
        finding.nodes.insert(finding.nodes.end(), states.begin(), states.end());
        return;
    }
    finding.message += ", so the difference arises inside it, as between the steps of a loop.";
    if (failure.property == "shape")
        finding.advice = concat(strategyAdvice(evidence, guard),
                                " Or give the tensor one size throughout, such as its largest.");
    else if (failure.property == "requires_grad")
        finding.advice =
            "Let the tensor require gradients every time, with .requires_grad_() on its first value.";
    else if (failure.property == "strides")
        finding.advice = "Call .contiguous() on the tensor before this line.";
    else
        finding.advice =
            concat("Give the tensor the same ", failure.property, " every time that it gets here.");
}

} // namespace

void guardFailure(const Evidence& evidence, Findings& findings) {
    if (std::ranges::all_of(evidence.trace.guardOutcomes,
                            [](const auto& each) { return each.failures == 0; }))
        return;
    const DataDependence dependence(evidence);
    std::map<ir::GuardId, WarmUpCost> costs = warmUpCosts(evidence.run);
    for (const auto& [cause, failures] : failuresByCause(evidence, dependence)) {
        const GuardOutcome& first = *failures.front();
        const ir::Guard& guard = evidence.program.guards[first.guard];
        Finding finding{.code = "guard-failure",
                        .advice = adviceFor(evidence, guard, first),
                        .plan = guard.plan,
                        .call = first.call};
        std::set<run::CallId> calls;
        std::set<ir::GuardId> guards;
        std::int64_t recompiled = 0;
        const GuardOutcome* latest = &first;
        for (const GuardOutcome* failure : failures) {
            calls.insert(failure->call);
            latest = failure->guard == first.guard ? failure : latest;
            if (!guards.insert(failure->guard).second)
                continue;
            finding.nodes.push_back(evidence.program.guards[failure->guard].node);
            // A guard that fails for two reasons has one fallback, which is counted once.
            const WarmUpCost cost = std::exchange(costs[failure->guard], {});
            finding.stakeNs += cost.totalNs;
            recompiled += cost.groups;
        }
        finding.title =
            concat(guards.size() == 1 ? "A guard" : plural(std::ssize(guards), "guard"), " failed on ",
                   cause.sizeMaker == none ? cause.property : "a size that depends on the data",
                   ", first on call ", first.call);
        finding.message = concat(
            "On call ", first.call, ", ", guard.kind, evidence.at(guard.node), " expected ", cause.property,
            ' ', first.expected, " for ", checkedValue(evidence, guard, first.input).name, " and got ",
            first.actual, ". ",
            latest->passes == 0 ? ""
                                : concat("In call ", latest->call, " it passed ", formatCount(latest->passes),
                                         " of ", formatCount(latest->passes + latest->failures), " times. "),
            plural(std::ssize(calls), "call"), " took a fallback for this reason",
            recompiled > 0 ? concat(", and compiled ", plural(recompiled, "more group"), '.') : ".");
        if (cause.sizeMaker != none) {
            const ir::NodeId maker = evidence.saved[cause.sizeMaker].id;
            finding.message += concat(" The size comes from ", dependence.nameOf(cause.sizeMaker),
                                      evidence.at(maker), ", so it changes with the inputs' values.");
            finding.advice = concat(strategyAdvice(evidence, guard),
                                    " Or keep the size fixed: compute on every element, and select with "
                                    "torch.where or afterwards.");
            finding.nodes.push_back(maker);
        } else if (sawTheseInputs(evidence, first)) {
            blameModel(evidence, guard, first, finding);
        }
        if (contains(finding.advice, "dynamic:20") && !evidence.run.setup.bailouts)
            finding.setting = {"--strategy", "dynamic:20"};
        findings.push_back(std::move(finding));
    }
}

} // namespace fusescope::analysis::rules
