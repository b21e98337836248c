#pragma once

#include <torch/csrc/jit/ir/ir.h>

namespace fusescope::optimizer {

namespace jit = torch::jit;

/// Visits every node in program order, those in branches and loops too, but not in nested graphs.
template <class Visit>
void forEachNode(jit::Block& block, const Visit& visit) {
    for (jit::Node* node : block.nodes()) {
        visit(*node);
        for (jit::Block* inner : node->blocks())
            forEachNode(*inner, visit);
    }
}

/// The same nodes as a list, for callers that change the graph as they go.
inline std::vector<jit::Node*> allNodes(jit::Block& block) {
    std::vector<jit::Node*> nodes;
    forEachNode(block, [&](jit::Node& node) { nodes.push_back(&node); });
    return nodes;
}

inline jit::Graph* subgraphOf(const jit::Node& node) {
    return node.hasAttribute(c10::attr::Subgraph) ? node.g(c10::attr::Subgraph).get() : nullptr;
}

inline bool isTensor(const jit::Value& value) {
    return value.type()->kind() == c10::TypeKind::TensorType;
}

/// A tensor, or a list, tuple, dictionary, optional or future of them.
inline bool holdsTensors(const c10::Type& type) {
    if (type.kind() == c10::TypeKind::TensorType)
        return true;
    const auto parts = type.containedTypes();
    return type.kind() != c10::TypeKind::ClassType &&
           std::any_of(parts.begin(), parts.end(),
                       [](const c10::TypePtr& part) { return holdsTensors(*part); });
}

/// The attributes read to get `value`, outermost first, and the value that they were read from.
inline std::pair<const jit::Value*, std::vector<std::string>> attributePath(const jit::Value* value) {
    std::vector<std::string> path;
    for (; value->node()->kind() == c10::prim::GetAttr; value = value->node()->input())
        path.insert(path.begin(), value->node()->s(c10::attr::name));
    return {value, path};
}

} // namespace fusescope::optimizer
