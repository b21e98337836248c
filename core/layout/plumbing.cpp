#include "core/layout/plumbing.h"

#include "core/ir/kinds.h"

#include <algorithm>

namespace fusescope::layout {
namespace {

/// Packing more values than this for several users stays in view: folding would multiply its edges.
constexpr std::size_t mostSharedInputs = 4;

std::string_view typeOf(const ir::Program& program, const ir::Output& output) {
    return program.types.has(output.type) ? std::string_view(program.types[output.type]) : "Tensor";
}

bool mayHoldTensor(std::string_view type) {
    return type.find("Tensor") != std::string_view::npos || type.find('(') != std::string_view::npos;
}

class Classifier {
public:
    explicit Classifier(const ir::Graph& graph)
        : graph_(graph), visibility_(graph.size(), Visibility::Shown), tracedSize_(graph.size()) {}

    std::vector<Visibility> run() && {
        classifyRange(0, graph_.size());
        return std::move(visibility_);
    }

private:
    void classifyRange(NodeIndex first, NodeIndex end) {
        for (NodeIndex index = first; index < end; index = graph_.endOf(index)) {
            classifyRange(index + 1, graph_.endOf(index));
            visibility_[index] = classify(index);
        }
    }

    bool isAmbient(const ir::Graph::Definition& input) const {
        return input.node == ir::Graph::none || visibility_[input.node] == Visibility::Ambient ||
               isAmbientParam(graph_, input);
    }

    bool readsOnlyAmbient(NodeIndex index) const {
        const auto inputs = graph_.definitions(index);
        return std::all_of(inputs.begin(), inputs.end(),
                           [this](const auto& input) { return isAmbient(input); });
    }

    bool isMutated(NodeIndex index) const {
        const auto users = graph_.users(index);
        return std::any_of(users.begin(), users.end(), [&](NodeIndex user) {
            return ir::mutatesFirstInput(graph_[user].kind) && graph_.definitions(user)[0].node == index;
        });
    }

    /// Stacking a thousand steps' outputs puts a thousand profile nodes in a row.
    bool feedsLongList(NodeIndex index) const {
        constexpr std::size_t longList = 8;
        const auto users = graph_.users(index);
        return users.size() == 1 && ir::isPlumbing(graph_[users[0]].kind) &&
               graph_[users[0]].inputs.size() >= longList;
    }

    /// A branch or loop that does nothing but work out sizes.
    bool holdsOnlyAmbient(NodeIndex owner) const {
        for (NodeIndex index = owner + 1; index < graph_.endOf(owner); index = graph_.endOf(index)) {
            const bool boundary = ir::isBoundary(graph_[index].kind);
            if (boundary ? !readsOnlyAmbient(index) : visibility_[index] != Visibility::Ambient)
                return false;
        }
        return true;
    }

    Visibility classifyPacking(NodeIndex index) {
        const ir::Node& node = graph_[index];
        if (node.kind == ir::kind::listConstruct && givesTensor(graph_.program(), node) && isMutated(index))
            return Visibility::Shown;
        if (readsOnlyAmbient(index)) {
            tracedSize_[index] = node.kind == ir::kind::numToTensor;
            return Visibility::Ambient;
        }
        const bool shared = node.inputs.size() > mostSharedInputs && graph_.users(index).size() > 1;
        return shared ? Visibility::Shown : Visibility::Transparent;
    }

    bool isSizeArithmetic(NodeIndex index) {
        const ir::Node& node = graph_[index];
        if (node.outputs.empty() || ir::isCall(node.kind) || !readsOnlyAmbient(index))
            return false;
        if (!givesTensor(graph_.program(), node))
            return true;
        const auto inputs = graph_.definitions(index);
        tracedSize_[index] = ir::isBasicArithmetic(node.kind) &&
                             std::any_of(inputs.begin(), inputs.end(), [this](const auto& input) {
                                 return input.node != ir::Graph::none && tracedSize_[input.node];
                             });
        return tracedSize_[index];
    }

    Visibility classify(NodeIndex index) {
        const auto hiddenIf = [](bool ambient) { return ambient ? Visibility::Ambient : Visibility::Shown; };
        const ir::Node& node = graph_[index];
        switch (ir::roleOf(node.kind)) {
        case ir::Role::Plumbing:
            return classifyPacking(index);
        case ir::Role::Profile:
            if (readsOnlyAmbient(index))
                return Visibility::Ambient;
            return feedsLongList(index) ? Visibility::Transparent : Visibility::Shown;
        case ir::Role::Control:
            return hiddenIf(readsOnlyAmbient(index) && holdsOnlyAmbient(index));
        case ir::Role::Op:
            return hiddenIf(node.blocks.empty() && (ir::readsMetadata(node.kind) || isSizeArithmetic(index)));
        default:
            return Visibility::Shown;
        }
    }

    const ir::Graph& graph_;
    std::vector<Visibility> visibility_;
    std::vector<bool> tracedSize_;
};

} // namespace

std::vector<Visibility> classifyPlumbing(const ir::Graph& graph) {
    return Classifier(graph).run();
}

bool givesTensor(const ir::Program& program, const ir::Node& node) {
    return std::any_of(node.outputs.begin(), node.outputs.end(),
                       [&](const ir::Output& output) { return mayHoldTensor(typeOf(program, output)); });
}

bool isAmbientParam(const ir::Graph& graph, ir::Graph::Definition value) {
    if (graph[value.node].kind != ir::kind::param)
        return false;
    const ir::Output& output = graph[value.node].outputs[value.output];
    const std::string_view type = typeOf(graph.program(), output);
    if (const NodeIndex owner = graph.parentOf(value.node);
        owner != ir::Graph::none && graph[owner].kind == ir::kind::loop)
        return type == "int" || type == "bool";
    return type.starts_with("__torch__.") && graph.program().values[output.value].starts_with("self");
}

} // namespace fusescope::layout
