#include "core/optimizer/executor/refusals.h"

#include "core/optimizer/graphs/walk.h"
#include "core/support/text.h"

#include <torch/csrc/jit/passes/tensorexpr_fuser.h>

namespace fusescope::optimizer {
namespace {

bool isOp(const jit::Node& node) {
    return !node.kind().is_prim() && node.maybeSchema() != nullptr && node.kind() != c10::aten::__getitem__ &&
           node.kind() != c10::aten::append && node.kind() != c10::aten::wait &&
           std::ranges::any_of(node.outputs(),
                               [](const jit::Value* value) { return holdsTensors(*value->type()); });
}

/// NNC knows these, but only for the CPU.
bool isLibraryCall(const jit::Node& node) {
    return node.kind() == c10::aten::conv2d || node.kind() == c10::aten::_convolution ||
           node.kind() == c10::aten::matmul;
}

/// The op's out-of-place form, if the fuser would take that.
std::optional<c10::Symbol> fusibleTwin(jit::Node& node) {
    std::string name = node.kind().toQualString();
    if (!name.ends_with('_') || name.ends_with("__"))
        return std::nullopt;
    name.pop_back();
    jit::Node* twin = node.owningGraph()->create(c10::Symbol::fromQualString(name), node.inputs());
    twin->insertBefore(&node);
    const bool supported = twin->maybeSchema() != nullptr && jit::tensorexpr::isSupported(twin);
    const c10::Symbol kind = twin->kind();
    twin->destroy();
    return supported ? std::optional(kind) : std::nullopt;
}

/// Reasons that lie in the op alone. They come first, because the fuser's first check hides them: it
/// profiles only what it supports, and then refuses the rest for their unknown shapes.
bool explainOp(jit::Node& node, ir::Refusal& refusal) {
    const char* kind = node.kind().toQualString();
    if (const auto twin = node.schema().is_mutable() ? fusibleTwin(node) : std::nullopt) {
        refusal.reason = "in-place";
        refusal.detail = concat(kind, " writes to its input, which the fuser never takes. ",
                                twin->toQualString(), " can fuse.");
    } else if (isLibraryCall(node) || !jit::tensorexpr::isSupported(&node)) {
        refusal.reason = "unsupported-op";
        refusal.detail = isLibraryCall(node)
                             ? concat(kind, " is a call into a library, which is never fused on a GPU.")
                             : concat("The fuser has no GPU code for this form of ", kind, '.');
    }
    return !refusal.reason.empty();
}

std::vector<c10::TensorTypePtr> tensorTypes(at::ArrayRef<jit::Value*> values) {
    std::vector<c10::TensorTypePtr> types;
    for (jit::Value* value : values) {
        const auto found = value->node()->kind() == c10::prim::ListConstruct
                               ? tensorTypes(value->node()->inputs())
                               : decltype(types)();
        types.insert(types.end(), found.begin(), found.end());
        if (auto type = value->type()->cast<c10::TensorType>())
            types.push_back(std::move(type));
    }
    return types;
}

bool writes(jit::Node& node) {
    return (node.maybeSchema() != nullptr && node.schema().is_mutable()) || node.hasSideEffects() ||
           std::ranges::any_of(node.blocks(), [](jit::Block* block) {
               return std::ranges::any_of(allNodes(*block), [](jit::Node* inner) { return writes(*inner); });
           });
}

/// The fuser's alias check also fails for a plain dependency, so look for a write that is really in the way.
bool writeSeparatesNeighbour(jit::Node& node) {
    jit::Node* first = &node;
    jit::Node* last = &node;
    for (jit::Value* input : node.inputs())
        if (isOp(*input->node()) && input->node()->owningBlock() == node.owningBlock() &&
            input->node()->isBefore(first))
            first = input->node();
    for (const jit::Use& use : node.output(0)->uses())
        if (isOp(*use.user) && use.user->owningBlock() == node.owningBlock() && use.user->isAfter(last))
            last = use.user;
    for (jit::Node* between = first; between != last; between = between->next())
        if (writes(*between))
            return true;
    return false;
}

std::string dtypesOf(jit::Node& node) {
    std::set<std::string> names;
    for (const auto& values : {node.inputs(), node.outputs()})
        for (const auto& type : tensorTypes(values))
            if (type->scalarType())
                names.insert(c10::toString(*type->scalarType()));
    return join(names, " and ");
}

} // namespace

void FuserLog::node(std::string_view heading, const jit::Node& node) {
    if (heading.starts_with("Considering node")) {
        considered_ = idOf(node);
        merging_ = false;
    } else if (heading.starts_with("Trying to merge")) {
        producer_ = idOf(node);
        merging_ = true;
    }
}

void FuserLog::message(std::string_view text) {
    constexpr std::string_view failed = "Failed cond ";
    if (text.starts_with("Iteratively pull"))
        checks_[considered_].own = "passed";
    if (!text.starts_with(failed))
        return;
    const std::string check(trim(text.substr(failed.size())));
    if (!merging_) {
        if (std::string& own = checks_[considered_].own; own.empty())
            own = check;
    } else if (check.starts_with("aliasDb_")) {
        checks_[considered_].keptApart = checks_[producer_].keptApart = true;
    }
}

void FuserLog::explainSupported(jit::Node& node, ir::Refusal& refusal) const {
    const auto found = checks_.find(idOf(node));
    const Checks checks = found == checks_.end() ? Checks() : found->second;
    const auto give = [&](const char* reason, std::string detail) {
        refusal.reason = reason;
        refusal.detail = std::move(detail);
    };
    const auto passedElsewhere = [&](const jit::Node* other) {
        const auto known = checks_.find(idOf(*other));
        return other->owningBlock() != node.owningBlock() && known != checks_.end() &&
               known->second.own == "passed";
    };
    const auto isUnseen = [](const c10::TensorTypePtr& type) { return !type->scalarType(); };
    const auto isExotic = [](const c10::TensorTypePtr& type) {
        return type->scalarType() &&
               (c10::isComplexType(*type->scalarType()) || c10::isQIntType(*type->scalarType()));
    };
    bool crossesBlocks =
        std::ranges::any_of(node.inputs(), [&](jit::Value* input) { return passedElsewhere(input->node()); });
    for (const jit::Use& use : node.output(0)->uses())
        crossesBlocks = crossesBlocks || passedElsewhere(use.user);

    if (checks.own.starts_with("allShapesAreKnown")) {
        if (node.owningBlock()->owningNode() != nullptr &&
            std::ranges::all_of(tensorTypes(node.outputs()), isUnseen))
            give("never-profiled",
                 "Its branch did not run while the plan was profiled, so its types are unknown.");
        else
            give("unknown-shapes",
                 "Its tensors' shapes changed, or were never seen, while the plan was profiled.");
    } else if (checks.own.starts_with("isFusableOnDevice") || contains(checks.own, "pickDeviceType")) {
        give("device", "It has no tensor inputs, or some are on the CPU, where this PyTorch fuses nothing.");
    } else if (checks.own.starts_with("typesAreSupported") ||
               std::ranges::any_of(tensorTypes(node.inputs()), isExotic)) {
        give("unsupported-type", concat("The fuser does not take ", node.kind().toQualString(), " on ",
                                        dtypesOf(node), " with these arguments."));
    } else if (contains(checks.own, "prim::Constant")) {
        give("not-constant",
             node.kind() == c10::aten::batch_norm
                 ? "It fuses only when its training flag is a constant; here it is read from the module. "
                   "torch.jit.freeze fixes that."
                 : "It fuses only when its other arguments are constants, and here one is computed.");
    } else if (!checks.own.empty() && checks.own != "passed") {
        give("unsupported-op", concat("The fuser refused it: ", checks.own, " does not hold."));
    } else if (checks.keptApart && writeSeparatesNeighbour(node)) {
        give("aliasing", "Joining its neighbour would move it past a write to memory that it may share.");
    } else if (checks.keptApart) {
        give("alone",
             "It could fuse, but an op that cannot must run between it and the one that it could join.");
    } else if (crossesBlocks) {
        give("control-flow", "The ops it could join are on the other side of a branch or a loop.");
    } else {
        give("alone", "It could fuse, but no neighbour can join it, and a group needs two ops.");
    }
}

void FuserLog::explain(jit::Graph& graph, ir::PlanId plan, ir::Program& program) const {
    for (jit::Node* node : allNodes(*graph.block())) {
        ir::Refusal refusal{.plan = plan, .node = idOf(*node)};
        if (!isOp(*node))
            continue;
        if (!explainOp(*node, refusal))
            explainSupported(*node, refusal);
        program.refusals.add(std::move(refusal));
    }
}

void FuserLog::explainUnfused(jit::Graph& graph, ir::PlanId plan, ir::Program& program) {
    for (jit::Node* node : allNodes(*graph.block())) {
        ir::Refusal refusal{.plan = plan, .node = idOf(*node)};
        if (!isOp(*node))
            continue;
        if (!explainOp(*node, refusal)) {
            const bool hasDepth = program.plans[plan].depthLeft > 0;
            refusal.reason = hasDepth ? "needs-grad" : "depth-exhausted";
            refusal.detail =
                hasDepth ? "Gradients are on, and only ops inside a differentiable subgraph can fuse then."
                         : "The fusion strategy's depth is used up, so this plan is never specialized.";
        }
        program.refusals.add(std::move(refusal));
    }
}

} // namespace fusescope::optimizer
