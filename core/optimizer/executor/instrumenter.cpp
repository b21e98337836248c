// Makes the copy of a plan that really runs. It inserts probe nodes, which tell the recorder which node is
// running and which way each guard went. In a preview without a GPU it also replaces how groups run.

#include "core/optimizer/executor/instrumenter.h"

#include "core/codegen/kernel_log.h"
#include "core/ir/kinds.h"
#include "core/ir/torchscript/kernel_faults.h"
#include "core/optimizer/executor/gpu_layouts.h"
#include "core/optimizer/executor/guard_mismatch.h"
#include "core/optimizer/executor/host_fusion.h"
#include "core/optimizer/graphs/walk.h"
#include "core/optimizer/model/preview.h"
#include "core/support/text.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <torch/csrc/jit/passes/utils/subgraph_utils.h>
#include <torch/csrc/jit/runtime/custom_operator.h>
#include <torch/csrc/jit/runtime/interpreter.h>

namespace fusescope::optimizer {
namespace {

thread_local const Instrumenter* emitting = nullptr;

c10::Symbol probeKind() {
    // Variadic, because the interpreter shares one operation among all nodes of a fixed signature.
    static const jit::RegisterOperators registration({jit::Operator(
        "fusescope::probe(...) -> ...",
        [](const jit::Node* node) { return emitting->operation(node->i(c10::attr::index)); },
        c10::AliasAnalysisKind::CONSERVATIVE)});
    static const c10::Symbol kind = c10::Symbol::fromQualString("fusescope::probe");
    return kind;
}

/// Nodes that can never launch work go unmarked, and their few nanoseconds count toward the node before.
bool mayDoWork(const jit::Node& node) {
    static const std::unordered_set<c10::Symbol> lookups = {c10::aten::size,
                                                            c10::aten::dim,
                                                            c10::aten::len,
                                                            c10::prim::dtype,
                                                            c10::prim::device,
                                                            c10::aten::__is__,
                                                            c10::aten::append,
                                                            c10::aten::__isnot__,
                                                            c10::prim::unchecked_cast,
                                                            c10::prim::Constant,
                                                            c10::prim::GetAttr,
                                                            c10::prim::If,
                                                            c10::prim::Loop,
                                                            c10::prim::ListConstruct,
                                                            c10::prim::TupleConstruct,
                                                            c10::prim::TupleUnpack,
                                                            c10::prim::ListUnpack,
                                                            c10::prim::Uninitialized,
                                                            c10::prim::BailoutTemplate,
                                                            probeKind()};
    if (lookups.contains(node.kind()))
        return false;
    const auto hasTensors = [](const jit::Value* value) { return holdsTensors(*value->type()); };
    return !(node.kind().is_aten() || node.kind().is_prim()) || node.kind() == c10::prim::CallMethod ||
           node.kind() == c10::prim::CallFunction || std::ranges::any_of(node.inputs(), hasTensors) ||
           std::ranges::any_of(node.outputs(), hasTensors);
}

std::vector<std::string> layoutsOf(const jit::Node& guard) {
    std::vector<std::string> layouts;
    if (guard.hasAttribute(c10::attr::striding_inputs_desc))
        for (const auto& words :
             guard.ival(c10::attr::striding_inputs_desc).to<std::vector<std::vector<std::string>>>())
            layouts.push_back(join(words, " "));
    return layouts;
}

} // namespace

Instrumenter::~Instrumenter() {
    emitting = nullptr;
}

std::shared_ptr<jit::Graph> Instrumenter::instrument(jit::Graph& graph, bool isProfiling) {
    std::shared_ptr<jit::Graph> copy = graph.copy();
    markNodes(*copy->block(), 0);
    for (jit::Node* node : allNodes(*copy->block())) {
        if (context_.groups != GroupExecution::Native && hasOtherLayoutOnGpu(*node))
            giveGpuLayout(*node);
        else if (node->kind() == c10::prim::BailOut)
            watchBailOut(*node);
        else if (node->kind() == c10::prim::TensorExprGroup)
            runGroup(*node);
        else if (node->kind() == c10::prim::AutogradAllNonZero)
            watchGradients(*node);
        else if (ir::isGuard(node->kind().toQualString()))
            watchGuard(*node);
    }
    if (isProfiling)
        probe(**copy->nodes().begin(), [&tally = context_.tally](jit::Stack&) { tally.profiled(); });
    // A differentiable subgraph's node goes on to save tensors for backward after its plan returns.
    const ir::Plan& plan = context_.run.program.plans[plan_];
    mark(*copy->return_node(), plan.kind == ir::PlanKind::Forward ? plan.owner : 0);
    if (!context_.hasGpu)
        Preview::placeOnHost(*copy);
    emitting = this;
    return copy;
}

jit::Node* Instrumenter::probe(jit::Node& before, jit::Operation operation, at::ArrayRef<jit::Value*> inputs,
                               std::size_t outputs) {
    jit::Node* node = before.owningGraph()->create(probeKind(), inputs, outputs);
    node->i_(c10::attr::index, std::ssize(operations_))->setSourceRange(before.sourceRange());
    operations_.push_back(std::move(operation));
    return node->insertBefore(&before);
}

void Instrumenter::mark(jit::Node& before, ir::NodeId node, int depth) {
    probe(before, [&host = context_.host, node, depth](jit::Stack&) { host.enterNode(node, depth); });
}

void Instrumenter::markNodes(jit::Block& block, int depth) {
    for (jit::Node* node : allNodes(block))
        if (mayDoWork(*node)) // A wait may leave this thread for good, so it must leave no node open.
            mark(*node, node->kind() == c10::aten::wait ? 0 : idOf(*node), depth);
}

void Instrumenter::giveGpuLayout(jit::Node& node) {
    std::vector<jit::Value*> values = node.inputs().vec();
    values.push_back(node.output());
    const auto restride = [kind = node.kind(), count = values.size(),
                           &tally = context_.tally](jit::Stack& stack) {
        if (!takeGpuLayout(kind, jit::last(stack, count).slice(0, count - 1), stack.back().toTensor()))
            tally.layoutUnknown = true;
        jit::drop(stack, count);
    };
    probe(*node.next(), restride, values);
}

ir::GuardId Instrumenter::addGuard(const jit::Node& guard, const jit::Node& branch,
                                   const std::vector<c10::TypePtr>& types) {
    ir::Program& program = context_.run.program;
    ir::Guard row{
        .plan = plan_, .node = idOf(guard), .branch = idOf(branch), .kind = guard.kind().toQualString()};
    for (const c10::TypePtr& type : types)
        row.expected.push_back(concat(*type));
    for (ir::PlanId id = program.plans.size(); id > plan_ && row.fallback == 0; --id)
        if (program.plans[id].parent == plan_ && program.plans[id].owner == row.branch)
            row.fallback = id;
    return guardOfBranch_[&branch] = program.guards.add(std::move(row));
}

/// Takes the guard's inputs off the stack, and counts a failure.
jit::Operation Instrumenter::failureProbe(const jit::Node& guard, ir::GuardId id) const {
    const bool isPreview = context_.groups != GroupExecution::Native;
    return [&tally = context_.tally, id, isPreview, layouts = layoutsOf(guard),
            expected = context_.run.program.guards[id].expected](jit::Stack& stack) {
        tally.guardFailed(id, [&](run::GuardOutcome& outcome) {
            std::vector<std::string> actual;
            for (const c10::IValue& input : jit::last(stack, expected.size())) {
                const auto type = jit::tensorTypeInCurrentExecutionContext(input.toTensor());
                const bool standsForGpu = isPreview && type->device() &&
                                          expected[actual.size()].find("device=cpu") == std::string::npos;
                actual.push_back(
                    concat(standsForGpu ? *type->withDevice(c10::Device(c10::kCUDA, 0)) : *type));
            }
            explainFailure(expected, actual, layouts, outcome);
        });
        jit::drop(stack, expected.size());
    };
}

jit::Operation Instrumenter::passProbe(ir::GuardId id) const {
    return [&tally = context_.tally, id](jit::Stack&) { tally.guardPassed(id); };
}

void Instrumenter::watchGuard(jit::Node& guard) {
    const auto& uses = guard.outputs().back()->uses();
    if (uses.empty() || uses.front().user->kind() != c10::prim::If)
        return;
    jit::Node& branch = *uses.front().user;
    const ir::GuardId id = addGuard(guard, branch, guard.tys(c10::attr::types));
    probe(**branch.blocks()[0]->nodes().begin(), passProbe(id));
    probe(**branch.blocks()[1]->nodes().begin(), failureProbe(guard, id), guard.inputs());
}

/// A backward plan is specialized on which gradients it was given and on which operands were broadcast. This
/// node is one of several conditions, all of which must hold.
void Instrumenter::watchGradients(jit::Node& check) {
    const auto userOf = [](const jit::Node* node) {
        return node != nullptr && node->outputs().size() == 1 && node->output()->hasUses()
                   ? node->output()->uses().front().user
                   : nullptr;
    };
    jit::Node* conditions = userOf(&check);
    jit::Node* branch = userOf(userOf(conditions));
    if (branch == nullptr || branch->kind() != c10::prim::If ||
        conditions->kind() != c10::prim::ListConstruct)
        return;
    const ir::GuardId id =
        addGuard(check, *branch, std::vector<c10::TypePtr>(check.inputs().size(), c10::TensorType::get()));
    const std::size_t own = check.output()->uses().front().offset;
    const auto fail = [&tally = context_.tally, id, own,
                       size = conditions->inputs().size()](jit::Stack& stack) {
        tally.guardFailed(id, [&](run::GuardOutcome& outcome) {
            outcome.property = "gradients";
            outcome.expected = "as profiled";
            outcome.actual = jit::last(stack, size)[own].toBool() ? "of other outputs or shapes" : "missing";
        });
        jit::drop(stack, size);
    };
    probe(**branch->blocks()[0]->nodes().begin(), passProbe(id));
    probe(**branch->blocks()[1]->nodes().begin(), fail, conditions->inputs());
}

/// A bailout never comes back, so its outcome is read beforehand, by the interpreter's own test.
void Instrumenter::watchBailOut(jit::Node& bailOut) {
    auto expected = bailOut.output()->type()->expect<c10::TensorType>();
    const ir::GuardId id = addGuard(bailOut, bailOut, {expected});
    if (!context_.hasGpu && expected->device())
        expected = expected->withDevice(c10::Device(c10::kCPU));
    const auto test = [&tally = context_.tally, id, expected,
                       fail = failureProbe(bailOut, id)](jit::Stack& stack) mutable {
        // An early return leaves values uninitialized, and those always pass.
        if (stack.back().isTensor() && !expected->matchTensor(stack.back().toTensor()))
            return fail(stack);
        tally.guardPassed(id);
        stack.pop_back();
    };
    probe(bailOut, test, {bailOut.input(1)});
}

std::optional<jit::Operation> Instrumenter::compile(jit::Node& node, ir::Group& group) const {
    const profiler::NodeListener::Phase phase(context_.host, run::phase::compilation);
    const std::shared_ptr<jit::Graph> untouched =
        subgraphOf(node)->copy(); // NNC rewrites the one it is given.
    std::optional<jit::Operation> operation;
    try {
        const codegen::KernelLog log(group);
        operation = node.getOperation();
    } catch (const std::exception& error) {
        if (context_.groups != GroupExecution::Native && !at::detail::getCUDAHooks().hasCUDART())
            group.error = "This PyTorch is for the CPU only, so it has no generator of CUDA source.";
        else if (group.source.empty()) // Otherwise NVRTC refused it, or this is only the missing driver.
            group.error = concat(ir::fault::notGenerated, split(error.what(), '\n').front());
        if (context_.groups == GroupExecution::Native && context_.run.device != run::Device::Preview) {
            context_.run.program.groups.add(group); // So that the session can say which one raised.
            throw;
        }
    }
    node.g_(c10::attr::Subgraph, untouched);
    if (context_.groups == GroupExecution::FusedOnHost && !group.error.starts_with(ir::fault::notGenerated))
        return fusedOnHost(node, group);
    return context_.groups == GroupExecution::OpByOp ? std::nullopt : operation;
}

void Instrumenter::runGroup(jit::Node& node) {
    ir::Group group{.plan = plan_, .node = idOf(node), .call = context_.host.currentCall()};
    if (const auto guard = guardOfBranch_.find(node.owningBlock()->owningNode());
        guard != guardOfBranch_.end())
        group.guard = guard->second;
    for (const jit::Node* member : subgraphOf(node)->nodes())
        if (member->kind().is_aten())
            group.ops.emplace_back(member->kind().toQualString());
    group.kernel = jit::SubgraphUtils::generateNameForGraph(node.g(c10::attr::Subgraph));
    const std::optional<jit::Operation> kernel = compile(node, group);
    if (group.source.empty() && group.error.empty())
        group.error = "This group was compiled for the CPU, so it has no CUDA source.";
    const bool hasKernel = !group.error.starts_with(ir::fault::notGenerated);
    const ir::GroupId id = context_.run.program.groups.add(std::move(group));

    if (hasKernel) {
        context_.tally.groupCompiled();
        probe(node, [&tally = context_.tally, id](jit::Stack&) { tally.groupRan(id); });
    }
    if (kernel) {
        // The probe takes the node's place, or the interpreter would compile the kernel a second time.
        const auto run = [&tally = context_.tally, id, fused = *kernel, inputs = node.inputs().size(),
                          opByOp =
                              jit::Code(node.g(c10::attr::Subgraph), "group")](jit::Stack& stack) mutable {
            if (id > tally.lastFusedGroup)
                return jit::InterpreterState(opByOp).run(stack);
            if (!tally.audit)
                return fused(stack);
            jit::Stack unfused = jit::last(stack, inputs).vec();
            jit::InterpreterState(opByOp).run(unfused);
            fused(stack);
            tally.audit(c10::ivalue::Tuple::create(jit::last(stack, unfused.size())),
                        c10::ivalue::Tuple::create(unfused));
        };
        node.replaceAllUsesWith(probe(node, run, node.inputs(), node.outputs().size()));
        node.destroy();
    } else {
        markNodes(*subgraphOf(node)->block(), 1);
        jit::SubgraphUtils::unmergeSubgraph(&node);
    }
}

} // namespace fusescope::optimizer
