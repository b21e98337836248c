#include "core/optimizer/model/placement.h"

#include "core/optimizer/graphs/walk.h"
#include "core/support/text.h"

#include <torch/csrc/jit/ir/constants.h>

namespace fusescope::optimizer {
namespace {

bool isHostOperand(const jit::Node& node, const c10::Argument& operand) {
    return operand.name() == "batch_sizes" || operand.name() == "tensor_indices_or_sections" ||
           (operand.name() == "lengths" && node.kind() == c10::Symbol::aten("_pack_padded_sequence"));
}

/// The values whose device this one takes.
std::vector<const jit::Value*> sourcesOf(const jit::Value& value) {
    const jit::Node& node = *value.node();
    std::vector<const jit::Value*> sources;
    if (node.kind() == c10::prim::If) {
        for (const jit::Block* branch : node.blocks())
            sources.push_back(branch->outputs()[value.offset()]);
    } else if (node.kind() == c10::prim::TupleUnpack &&
               node.input()->node()->kind() == c10::prim::TupleConstruct) {
        sources.push_back(node.input()->node()->input(value.offset()));
    } else if (node.kind() == c10::prim::unchecked_cast || (node.kind().is_aten() && !choosesDevice(node))) {
        std::ranges::copy_if(node.inputs(), std::back_inserter(sources),
                             [](const jit::Value* input) { return holdsTensors(*input->type()); });
    }
    return sources;
}

bool isPackedForCpu(const c10::Type& type) {
    const auto* object = type.castRaw<c10::ClassType>();
    const std::string name = object != nullptr && object->name() ? object->name()->qualifiedName() : "";
    return std::ranges::any_of(std::array{"quantized", "rnn", "sparse", "xnnpack", "mkldnn"},
                               [&](const char* family) {
                                   return name.starts_with(concat("__torch__.torch.classes.", family, '.'));
                               });
}

/// Empty if no method of the module computes with such weights.
std::string opOnPackedWeights(const jit::Module& module) {
    const auto isPacked = [](const jit::Value* input) { return isPackedForCpu(*input->type()); };
    for (const jit::Method& method : module.get_methods())
        for (const jit::Node* node : allNodes(*method.graph()->block()))
            if (!node->kind().is_prim() && std::ranges::any_of(node->inputs(), isPacked) &&
                std::string_view(node->kind().toUnqualString()).find("unpack") == std::string_view::npos)
                return node->kind().toQualString();
    return {};
}

} // namespace

bool choosesDevice(const jit::Node& node) {
    const auto isDevice = [](const jit::Value* input) { return input->type() == c10::DeviceObjType::get(); };
    return node.kind() == c10::Symbol::aten("cpu") || node.kind() == c10::Symbol::aten("cuda") ||
           node.kind() == c10::aten::type_as || std::ranges::any_of(node.inputs(), isDevice);
}

ArgumentPath pathTo(const ArgumentPath& container, const c10::IValue& key) {
    return concat(container, '/', key);
}

std::unordered_map<const jit::Value*, ArgumentPath> argumentParts(jit::Graph& graph) {
    std::unordered_map<const jit::Value*, ArgumentPath> parts;
    for (const jit::Value* argument : graph.inputs())
        if (argument->offset() > 0)
            parts[argument] = std::to_string(argument->offset());
    forEachNode(*graph.block(), [&](const jit::Node& node) {
        const auto container = node.inputs().empty() ? parts.end() : parts.find(node.input(0));
        if (container == parts.end())
            return;
        const ArgumentPath path = container->second;
        const c10::Symbol kind = node.kind();
        if (kind == c10::prim::TupleUnpack || kind == c10::prim::ListUnpack) {
            for (const jit::Value* output : node.outputs())
                parts[output] = pathTo(path, static_cast<std::int64_t>(output->offset()));
        } else if (kind == c10::prim::unchecked_cast || kind == c10::prim::profile) {
            parts[node.output()] = path;
        } else if (kind == c10::prim::GetAttr) {
            parts[node.output()] = pathTo(path, node.s(c10::attr::name));
        } else if (kind == c10::aten::__getitem__ || kind == c10::prim::TupleIndex) {
            if (const auto key = jit::toIValue(node.input(1)))
                parts[node.output()] = pathTo(path, *key);
        }
    });
    return parts;
}

ArgumentPaths partsNeededOnHost(jit::Graph& graph) {
    std::vector<const jit::Value*> pending;
    forEachNode(*graph.block(), [&](const jit::Node& node) {
        const c10::FunctionSchema* schema = node.kind().is_aten() ? node.maybeSchema() : nullptr;
        for (std::size_t at = 0;
             schema != nullptr && at < std::min(schema->arguments().size(), node.inputs().size()); ++at)
            if (isHostOperand(node, schema->arguments()[at]))
                pending.push_back(node.input(at));
    });
    const auto parts = argumentParts(graph);
    ArgumentPaths needed;
    std::unordered_set<const jit::Value*> seen;
    while (!pending.empty()) {
        const jit::Value* value = pending.back();
        pending.pop_back();
        // Packing makes its batch sizes on the host by itself, whatever the data's device.
        if (!seen.insert(value).second || value->node()->kind() == c10::Symbol::aten("_pack_padded_sequence"))
            continue;
        if (const auto part = parts.find(value); part != parts.end())
            needed.insert(part->second);
        else
            std::ranges::copy(sourcesOf(*value), std::back_inserter(pending));
    }
    return needed;
}

std::string whyPackedForCpu(const jit::Module& module) {
    for (const jit::Module& part : module.modules())
        if (const std::string op = opOnPackedWeights(part); !op.empty())
            return op + " runs only on the CPU, which its weights are packed for";
    for (const auto& attribute : module.named_attributes())
        if (isPackedForCpu(*attribute.value.type()))
            return concat("the weights in ", attribute.name, " are packed for the CPU");
    return {};
}

} // namespace fusescope::optimizer
