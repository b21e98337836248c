#include "core/optimizer/model/preview.h"

#include "core/ir/passes.h"
#include "core/optimizer/graphs/walk.h"

#include <torch/csrc/jit/ir/constants.h>

namespace fusescope::optimizer {
namespace {

c10::TypePtr movedTo(c10::Device device, const c10::TypePtr& type) {
    const auto tensor = type->cast<c10::TensorType>();
    return tensor && tensor->device() && tensor->device() != device ? tensor->withDevice(device) : type;
}

template <class Values>
void moveAll(c10::Device device, const Values& values) {
    for (jit::Value* value : values)
        value->setType(movedTo(device, value->type()));
}

const jit::Value* unprofiled(const jit::Value* value) {
    while (value->node()->kind() == c10::prim::profile)
        value = value->node()->input();
    return value;
}

/// What tracing makes of a Python number.
bool isScalarConstant(const jit::Value* value) {
    const auto constant = jit::toIValue(unprofiled(value));
    return constant && constant->isTensor() && constant->toTensor().defined() &&
           constant->toTensor().dim() == 0;
}

/// These give data on their input's device, and beside it sizes on the host.
bool isPacking(const jit::Node& node) {
    return node.kind() == c10::Symbol::aten("_pack_padded_sequence") ||
           node.kind() == c10::Symbol::aten("_pad_packed_sequence");
}

const jit::Value* deviceArgument(const jit::Node& node) {
    for (const jit::Value* input : node.inputs())
        if (input->type()->isSubtypeOf(*c10::OptionalType::create(c10::DeviceObjType::get())) &&
            !input->mustBeNone())
            return input;
    return nullptr;
}

} // namespace

bool Preview::wasOnHost(const jit::Node& node) const {
    const ir::NodeId id = idOf(node);
    const auto isHost = [&](ir::NodeId origin) { return hostNodes_.contains(origin); };
    return id != 0 && (isHost(id) || std::ranges::any_of(program_.nodes[id].origins, isHost));
}

/// An op whose result is on the host has its operands there, unless it is the one that moves them.
bool Preview::isReadOnHost(const jit::Value& value) const {
    return std::ranges::any_of(value.uses(), [&](const jit::Use& use) {
        const jit::Node& user = *use.user;
        if (user.kind() == c10::prim::profile || user.kind() == c10::prim::ListConstruct)
            return isReadOnHost(*user.output());
        return user.kind().is_aten() && !choosesDevice(user) && !isPacking(user) && wasOnHost(user);
    });
}

bool Preview::staysOnHost(const jit::Node& node, const Values& host) const {
    const c10::Symbol kind = node.kind();
    if (kind == c10::prim::NumToTensor || kind == c10::Symbol::aten("cpu"))
        return true;
    if (kind == c10::prim::Constant)
        return wasOnHost(node);
    if (const jit::Value* device = kind.is_aten() ? deviceArgument(node) : nullptr) {
        if (const auto constant = jit::toIValue(device))
            return constant->toDevice().is_cpu();
        return device->node()->kind() == c10::prim::device && host.contains(device->node()->input());
    }
    if ((kind == c10::aten::type_as || kind == c10::aten::to) && isTensor(*node.input(1)))
        return host.contains(node.input(1));
    if (kind == c10::Symbol::aten("cuda"))
        return false;
    bool fromHost = false;
    bool fromConstant = false;
    for (const jit::Value* input : node.inputs()) {
        if (host.contains(input))
            fromHost = true;
        else if (isScalarConstant(input))
            fromConstant = true;
        else if (holdsTensors(*input->type()) || input->type()->cast<c10::ClassType>())
            return false;
    }
    return fromHost || (kind.is_aten() && !fromConstant); // The latter is a factory with no device.
}

void Preview::findHostValues(jit::Block& block, Values& host) {
    for (jit::Node* node : block.nodes()) {
        for (jit::Block* inner : node->blocks())
            findHostValues(*inner, host);
        for (const jit::Value* output : node->outputs()) {
            if (!holdsTensors(*output->type()))
                continue;
            const auto inBlock = [&](jit::Block* inner) {
                return host.contains(inner->outputs()[output->offset()]);
            };
            const bool isHost = node->kind() == c10::prim::If
                                    ? std::ranges::all_of(node->blocks(), inBlock)
                                    : node->blocks().empty() && staysOnHost(*node, host);
            if (isPacking(*node) && output->offset() == 1) {
                host.insert(output);
            } else if (isHost) {
                host.insert(output);
                hostNodes_.insert(idOf(*node));
            }
        }
    }
}

/// The method's own plan starts from the arguments that were kept on the host. Any other plan's inputs are
/// known by the ops that read them, which an earlier plan has placed.
Preview::Values Preview::hostValues(jit::Graph& graph, ir::PlanId plan) {
    Values host;
    if (plan != ir::topPlan) {
        for (const jit::Value* input : graph.inputs())
            if (isReadOnHost(*input))
                host.insert(input);
    } else if (!hostParts_.empty()) {
        for (const auto& [value, path] : argumentParts(graph))
            if (hostParts_.contains(path))
                host.insert(value);
    }
    findHostValues(*graph.block(), host);
    return host;
}

void Preview::noteHostNodes(jit::Graph& graph, ir::PlanId plan) {
    hostValues(graph, plan);
}

void Preview::placeOnGpu(jit::Graph& graph, ir::PlanId plan) {
    const c10::Device gpu(c10::kCUDA, 0);
    const Values host = hostValues(graph, plan);
    forEachNode(*graph.block(), [&](jit::Node& node) {
        for (jit::Value* output : node.outputs())
            if (!host.contains(output))
                output->setType(movedTo(gpu, output->type()));
        if (node.hasAttribute(c10::attr::profiled_type) && !host.contains(node.output()))
            node.ty_(c10::attr::profiled_type, movedTo(gpu, node.ty(c10::attr::profiled_type)));
    });
}

void Preview::placeOnHost(jit::Graph& graph) {
    const c10::Device cpu(c10::kCPU);
    moveAll(cpu, graph.inputs());
    for (jit::Node* node : allNodes(*graph.block())) {
        moveAll(cpu, node->outputs());
        if (node->hasAttribute(c10::attr::types)) {
            std::vector<c10::TypePtr> types = node->tys(c10::attr::types);
            for (c10::TypePtr& type : types)
                type = movedTo(cpu, type);
            node->tys_(c10::attr::types, std::move(types));
        }
        const c10::Symbol kind = node->kind();
        if (kind == c10::Symbol::aten("cuda")) {
            node->output()->replaceAllUsesWith(node->input());
            node->destroy();
        } else if ((kind == c10::prim::Constant || kind == c10::aten::device || kind == c10::prim::GetAttr) &&
                   node->output()->type() == c10::DeviceObjType::get()) {
            const jit::WithInsertPoint before(node);
            node->output()->replaceAllUsesWith(graph.insertConstant(cpu));
            node->destroy();
        }
    }
}

} // namespace fusescope::optimizer
