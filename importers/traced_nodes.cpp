#include "importers/traced_nodes.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"
#include "importers/op_results.h"

#include <algorithm>

namespace fusescope::importers {
namespace {

/// Past the first, like ops in one step share a node. Past the second, new ops have none.
constexpr Id manyNodes = 25'000;
constexpr Id mostNodes = 50'000;

/// A trace does not say which tensor is which, so edges are inferred. An input comes from the latest op that
/// made a tensor of its dtype and number of elements, which a view keeps.
class Edges {
public:
    explicit Edges(const ir::Program& program) : program_(program) {}

    void connect(ir::Node& node) {
        const std::vector<ir::TensorType> inputs = ir::recordedInputs(node);
        // Queries, keys and values are three products of one tensor, and may have its shape.
        const bool isBesideLast = last_ != nullptr && last_->kind == node.kind && ir::isProduct(node.kind) &&
                                  !ir::isAmong(node.kind, "bmm baddbmm") && sharesOperand(*last_, inputs);
        if (isBesideLast)
            node.inputs = last_->inputs;
        for (std::size_t at = ir::isAten(node.kind, "copy_") ? 1 : 0; at < inputs.size() && !isBesideLast;
             ++at)
            if (Made* source = sourceOf(inputs[at], node.inputs)) {
                node.inputs.push_back(source->value);
                source->isUsed = true;
            }
        // A library's op and a generated kernel are given the tensors that they fill.
        const ir::TensorType result = resultOf(node);
        for (const ir::TensorType& made :
             result.sizes || ir::isAten(node.kind) ? std::vector{result} : inputs)
            made_[made.elements().value_or(-2)].push_back({node.outputs.front().value, made.dtype});
        last_ = &node;
    }

private:
    struct Made {
        ir::ValueId value = 0;
        std::string dtype;
        bool isUsed = false;
    };

    ir::TensorType resultOf(const ir::Node& node) const {
        return ir::parseTensorType(program_.types[node.outputs.front().type]).value_or(ir::TensorType());
    }

    static bool sharesOperand(const ir::Node& product, const std::vector<ir::TensorType>& inputs) {
        const std::vector<ir::TensorType> own = ir::recordedInputs(product);
        const std::size_t left = ir::leftMatrixOf(product.kind);
        return left < std::min(own.size(), inputs.size()) && own[left] == inputs[left];
    }

    Made* sourceOf(const ir::TensorType& input, const std::vector<ir::ValueId>& taken) {
        constexpr int farthest = 8;
        std::vector<Made>& all = made_[input.elements().value_or(-1)];
        bool isLatest = true;
        for (auto at = all.rbegin(); at != all.rend() && at - all.rbegin() < farthest; ++at) {
            if (at->dtype != input.dtype && !at->dtype.empty() && !input.dtype.empty())
                continue;
            if ((isLatest || !at->isUsed) && std::ranges::count(taken, at->value) == 0)
                return &*at;
            isLatest = false;
        }
        return nullptr;
    }

    const ir::Program& program_;
    std::unordered_map<std::int64_t, std::vector<Made>> made_; ///< By the number of elements.
    const ir::Node* last_ = nullptr;
};

} // namespace

std::size_t TracedNodes::Hash::operator()(const Key& key) const {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(key.data()), sizeof key});
}

bool TracedNodes::isFull() const {
    return program_.nodes.size() >= mostNodes;
}

ir::NodeId TracedNodes::of(run::NameId name, std::string_view kind, Id arguments, OpPlace place, int family,
                           Id turn) {
    const Key key{name, arguments, place.module, place.location, family, place.inBackward ? 1 : 0};
    if (isFull() && !alike_.contains(key))
        return 0;
    Alike& alike = alike_[key];
    alike.seenInTurn = std::exchange(alike.turn, turn) == turn ? alike.seenInTurn + 1 : 1;
    if (alike.seenInTurn <= alike.nodes.size())
        return alike.nodes[alike.seenInTurn - 1];
    if (!alike.nodes.empty() && program_.nodes.size() >= manyNodes)
        return alike.nodes[(alike.seenInTurn - 1) % alike.nodes.size()];
    if (!alike.nodes.empty()) { // Reading the same arguments again would be most of a node's cost.
        const ir::Node& first = program_.versions[alike.nodes.front()];
        place.location = program_.nodes[first.id].location;
        return alike.nodes.emplace_back(add({.kind = first.kind, .attributes = first.attributes},
                                            program_.types[first.outputs.front().type], place));
    }
    const OpArguments given = arguments_[arguments];
    if (place.location == 0)
        place.location = places_.stack(given.callStack);
    return alike.nodes.emplace_back(add({.kind = std::string(kind), .attributes = attributesOf(kind, given)},
                                        ir::printTensorType(resultOf(kind, given)), place));
}

ir::NodeId TracedNodes::like(const ir::Program& other, ir::NodeId node) {
    const ir::Node& version = other.versions[node];
    const auto eager = std::ranges::lower_bound(other.stepNodes, node, {}, &ir::StepNode::node);
    return add({.kind = version.kind, .attributes = version.attributes},
               other.types[version.outputs.front().type],
               {.module = places_.moduleLike(other, other.nodes[node].module),
                .location = places_.locationLike(other, other.nodes[node].location),
                .isCompiled = eager == other.stepNodes.end() || eager->node != node});
}

ir::NodeId TracedNodes::add(ir::Node version, const std::string& result, const OpPlace& place) {
    version.id =
        program_.nodes.add({place.forward != 0 ? std::vector{place.forward} : std::vector<ir::NodeId>(),
                            place.location, place.module});
    ir::TypeId& type = types_[result];
    type = type != 0 ? type : program_.types.add(result);
    version.outputs = {{program_.values.add(concat(version.id)), type}};
    if (!place.isCompiled)
        program_.stepNodes.add({version.id});
    inBackward_.push_back(place.inBackward);
    return program_.versions.add(std::move(version));
}

void TracedNodes::addPlans(const std::string& kind, const std::vector<ir::NodeId>& order) {
    std::vector<ir::NodeId> forward;
    std::vector<ir::NodeId> backward;
    inPlan_.resize(inBackward_.size());
    for (const ir::NodeId node : order) {
        if (!inPlan_[node])
            (inBackward_[node] ? backward : forward).push_back(node);
        inPlan_[node] = true;
    }
    if (forward.empty())
        std::swap(forward, backward);
    const ir::PlanId step =
        forward.empty() ? 0 : addPlan({.kind = ir::PlanKind::Step, .name = kind}, forward);
    if (!backward.empty())
        addPlan({.kind = ir::PlanKind::StepBackward, .parent = step, .name = kind}, backward);
}

ir::PlanId TracedNodes::addPlan(ir::Plan plan, const std::vector<ir::NodeId>& order) {
    const auto boundary = [&](std::string_view kind) {
        return program_.versions.add({.id = program_.nodes.add({}), .kind = std::string(kind)});
    };
    ir::Snapshot graph{boundary(ir::kind::param)};
    Edges edges(program_);
    for (const ir::NodeId node : order) {
        edges.connect(program_.versions[node]);
        graph.push_back(node);
    }
    graph.push_back(boundary(ir::kind::result));
    const ir::PlanId id = program_.plans.add(std::move(plan));
    program_.passes.add(
        {id, "edges inferred from shapes", ir::Stage::Eager, program_.graphs.add(std::move(graph))});
    return id;
}

} // namespace fusescope::importers
