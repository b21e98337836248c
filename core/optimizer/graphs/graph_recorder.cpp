#include "core/optimizer/graphs/graph_recorder.h"

#include "core/support/text.h"

namespace fusescope::optimizer {
namespace {

constexpr std::size_t maxAttributeLength = 2000;

std::string_view baseOf(std::string_view name) {
    const auto dot = name.rfind('.');
    const bool numbered = name.find_first_not_of("0123456789", dot + 1) == std::string_view::npos;
    return numbered ? name.substr(0, dot == std::string_view::npos ? 0 : dot) : name;
}

/// As PyTorch prints attributes, except that it never reads a GPU's memory.
std::string valueText(const c10::IValue& value) {
    std::ostringstream out;
    value.repr(out, [](std::ostream& to, const c10::IValue& part) {
        if (part.isTensor()) {
            const at::Tensor& tensor = part.toTensor();
            if (!tensor.defined() || tensor.numel() != 1 || !tensor.is_cpu() || tensor.is_quantized() ||
                tensor.is_mkldnn())
                to << "<Tensor>";
            else if (tensor.is_floating_point())
                to << '{' << tensor.item<double>() << '}';
            else
                to << '{' << tensor.item() << '}';
        } else if (part.isTensorList()) {
            to << "[<Tensors>]";
        } else if (part.isObject()) {
            to << "object(" << part.type()->repr_str() << ')';
        } else {
            return false;
        }
        return true;
    });
    std::string text = std::move(out).str();
    return text.size() <= maxAttributeLength ? text
                                             : concat('<', formatCount(std::ssize(text)), " characters>");
}

} // namespace

std::vector<c10::Symbol> nestedGraphs(const jit::Node& node) {
    std::vector<c10::Symbol> names;
    if (node.hasAttributes())
        for (const c10::Symbol name : {c10::attr::Subgraph, c10::attr::ReverseSubgraph})
            if (node.hasAttribute(name) && node.g(name))
                names.push_back(name);
    return names;
}

ir::GraphId GraphRecorder::record(jit::Graph& graph, ir::PlanId plan, ir::GraphId previous) {
    ++snapshots_;
    std::vector<Newcomer> newcomers;
    findNewcomers(*graph.block(), nullptr, false, newcomers);
    identify(newcomers);
    ir::Snapshot order;
    std::vector<ir::ValueId> values;
    recordBlock(*graph.block(), {.home = {.plan = plan}}, values, order);
    return previous != 0 && program_.graphs[previous] == order ? previous
                                                               : program_.graphs.add(std::move(order));
}

void GraphRecorder::recordBlock(jit::Block& block, const Place& place, std::vector<ir::ValueId>& values,
                                ir::Snapshot& order) {
    if (!block.inputs().empty())
        recordNode(*block.param_node(), boundaryId(place, false), place, values, order);
    for (jit::Node* node : block.nodes())
        recordNode(*node, idOf(*node), place, values, order);
    if (!block.outputs().empty())
        recordNode(*block.return_node(), boundaryId(place, true), place, values, order);
}

/// `values` maps the enclosing graph's value numbers to ours.
void GraphRecorder::recordNode(jit::Node& node, ir::NodeId id, const Place& place,
                               std::vector<ir::ValueId>& values, ir::Snapshot& order) {
    NodeState& state = states_[id];
    const ir::Node* before = state.version != 0 ? &program_.versions[state.version] : nullptr;
    ir::Node& version = scratch_;
    version.id = id;
    version.parent = place.parent;
    version.block = place.block;
    std::string& kind = symbolNames_[node.kind()];
    if (kind.empty())
        kind = node.kind().toQualString();
    version.kind = kind;
    version.attributes.clear();
    if (node.hasAttributes())
        for (const c10::Symbol name : node.attributeNames())
            if (node.kindOf(name) != jit::AttributeKind::g)
                version.attributes.push_back({name.toUnqualString(), attributeText(node, name)});
    version.inputs.clear();
    for (const jit::Value* input : node.inputs())
        version.inputs.push_back(values.at(input->unique()));
    describeOutputs(node, before, version);
    for (const jit::Value* output : node.outputs()) {
        values.resize(std::max(values.size(), output->unique() + 1));
        values[output->unique()] = version.outputs[output->offset()].value;
    }
    const auto graphs = nestedGraphs(node);
    version.blocks.assign(node.blocks().size(), {});
    for (const c10::Symbol name : graphs)
        version.blocks.emplace_back(name.toUnqualString());

    if (before == nullptr || *before != version)
        state.version = program_.versions.add(version);
    state.home = place.home;
    order.push_back(state.version);

    int index = 0;
    for (jit::Block* block : node.blocks())
        recordBlock(*block, {id, index++, place.home}, values, order);
    for (const c10::Symbol name : graphs) {
        std::vector<ir::ValueId> ownValues;
        const Home home{place.home.plan, id, name == c10::attr::ReverseSubgraph};
        recordBlock(*node.g(name)->block(), {id, index++, home}, ownValues, order);
    }
}

/// LibTorch renumbers values whenever it copies a graph. Ours keep the name they were first seen with.
void GraphRecorder::describeOutputs(const jit::Node& node, const ir::Node* before, ir::Node& version) {
    version.outputs.clear();
    const bool sameCount = before != nullptr && before->outputs.size() == node.outputs().size();
    std::vector<ir::Output> unclaimed =
        sameCount || before == nullptr ? std::vector<ir::Output>() : before->outputs;
    for (const jit::Value* output : node.outputs()) {
        ir::ValueId value = sameCount ? before->outputs[output->offset()].value : 0;
        if (value == 0) {
            const std::string name = output->debugName();
            const auto match = std::ranges::find_if(unclaimed, [&](const ir::Output& old) {
                return baseOf(program_.values[old.value]) == baseOf(name);
            });
            value = match == unclaimed.end() ? newValue(*output, version.id) : match->value;
            if (match != unclaimed.end())
                unclaimed.erase(match);
        }
        version.outputs.push_back({value, typeId(output->type())});
    }
}

std::string GraphRecorder::attributeText(const jit::Node& node, c10::Symbol name) {
    using Kind = jit::AttributeKind;
    switch (node.kindOf(name)) {
    case Kind::i:
        return std::to_string(node.i(name));
    case Kind::f:
        return valueText(node.f(name));
    case Kind::c:
        return valueText(node.c(name));
    case Kind::s:
        return valueText(node.s(name));
    case Kind::t:
        return valueText(node.t(name));
    case Kind::is:
        return concat('[', join(node.is(name), ", "), ']');
    case Kind::fs:
        return valueText(node.fs(name));
    case Kind::ss:
        return valueText(node.ss(name));
    case Kind::ival:
        return valueText(node.ival(name));
    case Kind::ty:
        return program_.types[typeId(node.ty(name))];
    case Kind::tys: {
        std::vector<std::string_view> types;
        for (const c10::TypePtr& type : node.tys(name))
            types.emplace_back(program_.types[typeId(type)]);
        return concat('[', join(types, ", "), ']');
    }
    default:
        return concat('<', jit::toString(node.kindOf(name)), '>');
    }
}

/// Copies of a block get new Param and Return nodes, so these are known by their place and not by a tag.
ir::NodeId GraphRecorder::boundaryId(const Place& place, bool isResult) {
    ir::NodeId& id =
        boundaries_[{place.parent == 0 ? place.home.plan : 0, place.parent, place.block, isResult}];
    if (id == 0) {
        id = program_.nodes.add({});
        states_.emplace_back();
    }
    return id;
}

ir::ValueId GraphRecorder::newValue(const jit::Value& value, ir::NodeId producer) {
    std::string name = value.debugName();
    const std::string base(baseOf(name));
    while (!valueNames_.insert(name).second)
        name = (base.empty() ? "" : base + '.') + std::to_string(++lastSuffixes_[base]);
    producers_.push_back(producer);
    return program_.values.add(std::move(name));
}

ir::TypeId GraphRecorder::typeId(const c10::TypePtr& type) {
    auto& [keptAlive, id] = typesByAddress_[type.get()];
    if (id == 0) {
        keptAlive = type;
        const auto [known, isNew] = typesByText_.try_emplace(concat(*type));
        if (isNew)
            known->second = program_.types.add(known->first);
        id = known->second;
    }
    return id;
}

} // namespace fusescope::optimizer
