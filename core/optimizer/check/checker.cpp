// Verifies TorchScript's results. Each call runs unoptimized and optimized, from the same state and seed. If
// they differ, a float64 run tells rounding from error, and bisecting over the fusion groups and then the
// passes finds which one is to blame.

#include "core/optimizer/check/checker.h"

#include "core/optimizer/check/agreement.h"
#include "core/optimizer/check/precision.h"
#include "core/optimizer/check/saved_results.h"
#include "core/optimizer/machine/cuda_graph.h"
#include "core/optimizer/model/borrowed_state.h"
#include "core/support/text.h"

#include <ATen/Context.h>
#include <torch/csrc/jit/passes/tensorexpr_fuser.h>

#include <set>

namespace fusescope::optimizer {
namespace {

constexpr ir::GroupId everyGroup = std::numeric_limits<ir::GroupId>::max();

Checker::Forward running(const PlainCode& code) {
    return [&code](jit::Stack& stack) { code.run(stack); };
}

/// No gradient and a gradient of zeros mean the same, and autodiff often gives one for the other.
void addGradient(const at::Tensor& tensor, const std::string& name, Leaves& gradients) {
    if (tensor.defined() && tensor.requires_grad())
        flatten(tensor.grad().defined() ? tensor.grad() : tensor.new_zeros(tensor.sizes()),
                "the gradient of " + name, gradients);
}

/// The tensors that a call may write to.
Leaves stateOf(const Model& model, const jit::Stack& arguments, bool isStateful) {
    Leaves leaves;
    for (std::size_t index = 1; index < arguments.size(); ++index)
        flatten(arguments[index], "input " + model.schema().arguments()[index].name(), leaves);
    if (isStateful)
        for (const auto& [prefix, module] : arguments.front().toModule().named_modules())
            for (std::size_t slot = 0; slot < module.num_slots(); ++slot)
                if (const c10::IValue value = module._ivalue()->getSlot(slot);
                    !module.type()->is_parameter(slot) && !value.isModule())
                    flatten(value,
                            concat("self.", prefix, prefix.empty() ? "" : ".",
                                   module.type()->getAttributeName(slot)),
                            leaves);
    return leaves;
}

void widen(const c10::IValue& part) {
    if (part.isTensor() && part.toTensor().defined() && part.toTensor().is_floating_point())
        part.toTensor().set_data(part.toTensor().detach().to(at::kDouble));
}

} // namespace

Leaves Checker::Results::of(bool gradient) const {
    Leaves leaves = gradient ? gradients : outputs;
    if (!gradient)
        leaves.insert(leaves.end(), state.begin(), state.end());
    return leaves;
}

std::string_view Checker::Results::blankness() const {
    std::string_view why = "empty";
    for (const Leaves* leaves : {&outputs, &gradients}) {
        for (const Leaf& leaf : *leaves) {
            const std::string_view own = leaf.tensor.defined() ? optimizer::blankness(leaf.tensor) : "empty";
            if (own.empty() || hasWritten)
                return {};
            why = why == "empty" ? own : why;
        }
    }
    return hasWritten ? "" : why;
}

double Checker::Results::errorFrom(const Results& reference) const {
    const double inOutputs = largestDifference(outputs, reference.outputs);
    return inOutputs < 0 ? inOutputs : std::max(inOutputs, largestDifference(gradients, reference.gradients));
}

jit::Stack Checker::argumentsFor(const Model& model, const std::string& spec, run::CallId number) const {
    Arguments arguments = makeArguments(model, spec, subject_.settings.seed + number);
    subject_.plans.keepOnHost(std::move(arguments.onHost));
    return arguments.stack;
}

Checker::Results Checker::collect(const Model& model, const jit::Stack& arguments,
                                  const c10::IValue& returned) const {
    Results results;
    flatten(returned, "output", results.outputs);
    if (!subject_.settings.backward)
        return results;
    for (std::size_t index = 1; index < arguments.size(); ++index)
        arguments[index].visit([&](const c10::IValue& part) {
            if (part.isTensor())
                addGradient(part.toTensor(), model.schema().arguments()[index].name(), results.gradients);
            return false;
        });
    for (const auto& parameter : arguments.front().toModule().named_parameters())
        addGradient(parameter.value, parameter.name, results.gradients);
    shareScale(results.gradients);
    return results;
}

Checker::Results Checker::callWith(const Model& model, const Forward& forward, const jit::Stack& arguments,
                                   std::uint64_t randomState) const {
    Leaves inputs;
    for (std::size_t index = 1; index < arguments.size(); ++index)
        flatten(arguments[index], {}, inputs);
    const Leaves before = stateOf(model, arguments, plain_.isStateful());
    at::manual_seed(subject_.settings.seed + randomState);
    model.clearGradients();
    const Machine& machine = subject_.machine;
    const PrecisionWatch precision(!machine.gpus.empty() && machine.gpus[machine.index].computeMajor >= 8);
    jit::Stack stack = arguments;
    model.call(stack, forward, Model::Loss::Weighted);
    const c10::ScalarType coarsest = precision.coarsest();
    Results results = collect(model, arguments, stack.back());
    results.inputs = std::move(inputs);
    results.state = stateOf(model, arguments, plain_.isStateful());
    results.hasWritten = std::ranges::any_of(results.state, [&](const Leaf& leaf) {
        const auto old = std::ranges::find(before, leaf.name, &Leaf::name);
        return leaf.tensor.defined() &&
               (old == before.end() || !old->tensor.defined() || !old->tensor.equal(leaf.tensor)) &&
               blankness(leaf.tensor).empty();
    });
    for (Leaves* leaves : {&results.outputs, &results.gradients, &results.state})
        for (Leaf& leaf : *leaves)
            leaf.computedIn = coarsest;
    return results;
}

Checker::Results Checker::call(const Model& model, const Forward& forward, const std::string& spec,
                               run::CallId number, std::uint64_t otherRandomState) const {
    return callWith(model, forward, argumentsFor(model, spec, number), number + otherRandomState);
}

Checker::Results Checker::trial(const Forward& forward, const std::string& spec, run::CallId number,
                                std::uint64_t otherRandomState) const {
    const BorrowedState borrowed(subject_.model.module(), plain_.isStateful());
    return call(subject_.model, forward, spec, number, otherRandomState);
}

Checker::Results Checker::exactTrial(const std::string& spec, run::CallId number) const try {
    jit::Stack arguments = argumentsFor(subject_.model, spec, number);
    const jit::Module copy = subject_.model.module().deepcopy();
    for (const at::Tensor& parameter : copy.parameters())
        parameter.detach_().requires_grad_(parameter.is_floating_point()).mutable_grad().reset();
    arguments.front() = copy._ivalue();
    for (const c10::IValue& argument : arguments)
        argument.visit([](const c10::IValue& part) {
            widen(part);
            return part.isCustomClass();
        });
    return callWith(subject_.model, running(plain_), arguments, number);
} catch (const std::exception&) {
    return {};
}

void Checker::warmUp(const std::vector<std::string>& calls) {
    subject_.tally.lastFusedGroup = 0;
    for (run::CallId number = 0; const std::string& spec : calls)
        trial(subject_.optimized, spec, ++number);
    subject_.tally.lastFusedGroup = everyGroup;
}

Verdict Checker::verify(const Checks& checks) {
    Verdict verdict;
    if (checks.againstUnoptimized)
        compareCalls(checks, verdict);
    else
        warmUp(checks.calls);
    if (!checks.expected.empty() || !checks.saveTo.empty())
        exchange(checks, verdict);
    return verdict;
}

void Checker::compareCalls(const Checks& checks, Verdict& verdict) {
    const std::vector<std::string>& calls = checks.calls;
    std::vector<run::Mismatch> found;
    std::set<std::string> doubts;
    {
        // The state moves on from call to call, as it did in the capture, and is then put back.
        const BorrowedState borrowed(subject_.model.module(), plain_.isStateful());
        std::set<std::pair<std::string, bool>> failing;
        for (run::CallId number = 0; const std::string& spec : calls) {
            if (checks.skipped.contains(++number))
                continue;
            subject_.progress(concat("Verifying call ", number, " of ", calls.size()));
            const Results reference = trial(running(plain_), spec, number);
            std::optional<Results> exact;
            // The float64 run is slow and rarely needed, but must start from the state that this call finds.
            const StateCopy before(subject_.model.module(), plain_.isStateful());
            const Results actual = call(subject_.model, subject_.optimized, spec, number);
            const std::string_view blank = reference.blankness();
            bool isProven = blank.empty();
            for (const bool gradient : {false, true}) {
                Leaves exactLeaves;
                const auto difference = firstDifference(actual.of(gradient), reference.of(gradient),
                                                        Reference::Unoptimized, [&]() -> const Leaves& {
                                                            if (!exact) {
                                                                const BorrowedState earlier(before);
                                                                exact = exactTrial(spec, number);
                                                            }
                                                            return exactLeaves = exact->of(gradient);
                                                        });
                if (difference && difference->words.empty()) {
                    isProven = isProven && gradient;
                    doubts.insert(concat("Rounding alone moves ", difference->name,
                                         " by over a quarter of its size, so it could not be checked."));
                } else if (difference && failing.emplace(spec, gradient).second) {
                    found.push_back(difference->describe({.call = number, .gradient = gradient}));
                }
            }
            verdict.callsProven += isProven ? 1 : 0;
            if (!blank.empty())
                doubts.insert(
                    concat("The results for ", spec, " are ", blank,
                           ", so their agreeing says nothing. Give inputs or weights that make others."));
        }
    }
    verdict.warnings.assign(doubts.begin(), doubts.end());
    if (!checks.findsCauses) {
        verdict.mismatches = std::move(found);
        return;
    }
    // Only now, since more calls in between would have changed the plans that later ones got.
    std::set<std::tuple<bool, std::string, ir::GroupId>> causes;
    for (run::Mismatch& mismatch : found) {
        subject_.progress(concat("Finding why call ", mismatch.call, " differs"));
        if (const std::string excuse = blame(calls[mismatch.call - 1], mismatch); !excuse.empty()) {
            verdict.warnings.push_back(
                concat("Call ", mismatch.call, " was not verified: ", mismatch.value, ' ', excuse, '.'));
            verdict.callsProven = 0; // The later calls with these inputs were not looked into.
        } else if (causes.emplace(mismatch.gradient, mismatch.stage, mismatch.group).second) {
            verdict.mismatches.push_back(std::move(mismatch));
        }
    }
}

bool Checker::anyGroupErrs(const std::string& spec, run::CallId number, c10::ScalarType computedIn) const {
    std::atomic<bool> errs = false;
    subject_.tally.audit = [&](const c10::IValue& fused, const c10::IValue& unfused) {
        Leaves actual;
        Leaves reference;
        flatten(fused, {}, actual);
        flatten(unfused, {}, reference);
        for (Leaf& leaf : reference)
            leaf.computedIn = computedIn;
        errs = errs || firstDifference(actual, reference, Reference::Unoptimized);
    };
    trial(subject_.optimized, spec, number);
    subject_.tally.audit = nullptr;
    return errs;
}

std::string Checker::blame(const std::string& spec, run::Mismatch& mismatch) {
    const Leaves reference = trial(running(plain_), spec, mismatch.call).of(mismatch.gradient);
    const Leaves exact = exactTrial(spec, mismatch.call).of(mismatch.gradient);
    // The size of the difference: none if it is only rounding, and infinite if it has no measure.
    const auto difference = [&](const Forward& forward, std::uint64_t otherRandomState = 0) {
        const Leaves actual = trial(forward, spec, mismatch.call, otherRandomState).of(mismatch.gradient);
        const auto found = firstDifference(actual, reference, Reference::Unoptimized,
                                           [&]() -> const Leaves& { return exact; });
        if (!found || found->words.empty())
            return std::optional<double>();
        const double largest = largestDifference(actual, reference);
        return std::optional(largest < 0 ? std::numeric_limits<double>::infinity() : largest);
    };
    const std::optional<double> whole = difference(subject_.optimized);
    // Later ops can magnify an innocent group's rounding past the tolerance, so a tenth of it must show.
    const auto differsFusing = [&](ir::GroupId last) {
        subject_.tally.lastFusedGroup = last;
        const std::optional<double> part = difference(subject_.optimized);
        subject_.tally.lastFusedGroup = everyGroup;
        return part && *part >= whole.value_or(0) / 10;
    };
    const bool repeats = whole.has_value();
    if (repeats && !differsFusing(0)) {
        if (!anyGroupErrs(spec, mismatch.call, reference.empty() ? at::kLong : reference.front().computedIn))
            return "differs only through rounding in the last bits of fused groups, which a later op such as "
                   "a "
                   "threshold or a sort magnifies";
        ir::GroupId innocent = 0;
        for (mismatch.group = subject_.program.groups.size(); mismatch.group - innocent > 1;) {
            const ir::GroupId middle = (innocent + mismatch.group) / 2;
            (differsFusing(middle) ? mismatch.group : innocent) = middle;
        }
        mismatch.stage = "fusion group";
        return {};
    }
    if (difference(running(plain_), 1))
        return "depends on random numbers, which the optimized plan may draw in another order";
    mismatch.stage = repeats ? "graph passes" : "unknown";
    if (const auto kept = subject_.plans.beforeAutodiff(); kept && repeats) {
        std::shared_ptr<jit::Graph> graph = kept->copy();
        jit::RemoveProfileNodesAndSpecializeTypes(graph);
        if (!difference(running(PlainCode(subject_.model, graph))))
            mismatch.stage = "autodiff";
    }
    if (mismatch.stage == "graph passes")
        mismatch.pass =
            firstWrongPass([&](const Forward& forward) { return difference(forward).has_value(); });
    return {};
}

std::string Checker::firstWrongPass(const std::function<bool(const Forward&)>& differs) const {
    for (const auto& [name, kept] : subject_.plans.earlyPasses()) {
        std::shared_ptr<jit::Graph> graph = kept->copy();
        jit::RemoveProfileNodesAndSpecializeTypes(graph);
        if (differs(running(PlainCode(subject_.model, graph))))
            return name;
    }
    return {};
}

void Checker::exchange(const Checks& checks, Verdict& verdict) {
    const Leaves expected = checks.expected.empty() ? Leaves() : loadOutputs(checks.expected);
    Results results = trial(subject_.optimized, checks.calls.front(), 1);
    if (!checks.saveTo.empty()) {
        saveLeaves(results.inputs, checks.saveTo, "input");
        saveLeaves(results.outputs, checks.saveTo, "output");
    }
    if (expected.empty())
        return;
    if (std::ranges::all_of(expected, [](const Leaf& leaf) { return leaf.tensor.defined(); }))
        std::erase_if(results.outputs, [](const Leaf& leaf) { return !leaf.tensor.defined(); });
    if (const auto difference = firstDifference(results.outputs, expected, Reference::Expected))
        verdict.mismatches.push_back(difference->describe({.call = 1, .stage = "expected"}));
}

Verdict Checker::measureError(const std::vector<std::string>& calls) {
    const bool replays = subject_.model.variant().has("cuda-graph");
    if (replays)
        CudaGraph::prepare(subject_.machine.index);
    warmUp(calls);
    const Results actual = trial(subject_.optimized, calls.back(), 1);
    run::Settings unchanged = subject_.settings;
    unchanged.variant.clear();
    const Model original(unchanged, subject_.machine);
    const Results reference = call(original, running(PlainCode(original)), calls.back(), 1);
    const double error = actual.errorFrom(reference);
    Verdict verdict{.largestError = error == 0 && !reference.blankness().empty() ? -1 : error};
    if (replays)
        checkReplays(calls.back(), verdict);
    return verdict;
}

} // namespace fusescope::optimizer
