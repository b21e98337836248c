#include "core/ir/graph.h"

#include <numeric>
#include <utility>

namespace fusescope::ir {

namespace {
const Snapshot noVersions;
}

Graph::Graph(const Program& program, GraphId graph)
    : Graph(program, program.graphs.has(graph) ? program.graphs[graph] : noVersions, graph) {}

Graph::Graph(const Program& program, const Snapshot& versions, GraphId id)
    : program_(&program), id_(id), indices_(program.nodes.size() + 1, none) {
    nodes_.reserve(versions.size());
    for (const VersionId version : versions)
        nodes_.push_back(&program.versions[version]);
    indexNesting();
    indexDefinitions();
    indexUsers();
}

void Graph::indexNesting() {
    parents_.resize(nodes_.size());
    ends_.assign(nodes_.size(), size());
    std::vector<Index> open;
    for (Index index = 0; index < size(); ++index) {
        const Node& node = *nodes_[index];
        for (; !open.empty() && nodes_[open.back()]->id != node.parent; open.pop_back())
            ends_[open.back()] = index;
        parents_[index] = open.empty() ? none : open.back();
        open.push_back(index);
        if (program_->nodes.has(node.id) && indices_[node.id] == none)
            indices_[node.id] = index;
    }
}

// A nested graph may reuse an outer value's name, so definitions are scoped: those made in a node's blocks
// are undone when the node ends, and only then do its own outputs come into view.
void Graph::indexDefinitions() {
    std::vector<Definition> visible(program_->values.size() + 1);
    std::vector<std::pair<ValueId, Definition>> shadowed;
    std::vector<std::pair<Index, std::size_t>> open;
    const auto closeInnermost = [&] {
        const auto [index, mark] = open.back();
        open.pop_back();
        for (; shadowed.size() > mark; shadowed.pop_back())
            visible[shadowed.back().first] = shadowed.back().second;
        int slot = 0;
        for (const Output& output : nodes_[index]->outputs) {
            if (program_->values.has(output.value)) {
                shadowed.emplace_back(output.value, visible[output.value]);
                visible[output.value] = {index, slot};
            }
            ++slot;
        }
    };
    definitionStarts_.push_back(0);
    for (Index index = 0; index < size(); ++index) {
        while (!open.empty() && ends_[open.back().first] <= index)
            closeInnermost();
        for (const ValueId input : nodes_[index]->inputs)
            definitions_.push_back(program_->values.has(input) ? visible[input] : Definition{});
        definitionStarts_.push_back(static_cast<int>(definitions_.size()));
        open.emplace_back(index, shadowed.size());
    }
}

void Graph::indexUsers() {
    const auto forEachUse = [this](const auto& visit) {
        std::vector<Index> lastUser(nodes_.size(), none);
        for (Index user = 0; user < size(); ++user)
            for (const Definition& definition : definitions(user))
                if (definition.node != none && std::exchange(lastUser[definition.node], user) != user)
                    visit(definition.node, user);
    };
    userStarts_.assign(nodes_.size() + 1, 0);
    forEachUse([this](Index producer, Index) { ++userStarts_[producer + 1]; });
    std::partial_sum(userStarts_.begin(), userStarts_.end(), userStarts_.begin());
    users_.resize(userStarts_.back());
    std::vector<int> next = userStarts_;
    forEachUse([&](Index producer, Index user) { users_[next[producer]++] = user; });
}

Graph::Index Graph::indexOf(NodeId node) const {
    return node > 0 && node < static_cast<NodeId>(indices_.size()) ? indices_[node] : none;
}

const Node* Graph::find(NodeId node) const {
    const Index index = indexOf(node);
    return index == none ? nullptr : nodes_[index];
}

std::vector<Graph::Index> Graph::children(Index parent, int block) const {
    std::vector<Index> found;
    for (Index index = parent + 1; index < endOf(parent); index = ends_[index])
        if (parent == none || nodes_[index]->block == block)
            found.push_back(index);
    return found;
}

std::span<const Graph::Definition> Graph::definitions(Index index) const {
    return {definitions_.data() + definitionStarts_[index],
            definitions_.data() + definitionStarts_[index + 1]};
}

std::span<const Graph::Index> Graph::users(Index index) const {
    return {users_.data() + userStarts_[index], users_.data() + userStarts_[index + 1]};
}

std::string_view attribute(const Node& node, std::string_view name) {
    for (const Attribute& each : node.attributes) {
        if (each.name != name)
            continue;
        const std::string_view value = each.value;
        const bool quoted = value.size() >= 2 && value.front() == '"' && value.back() == '"';
        return quoted ? value.substr(1, value.size() - 2) : value;
    }
    return {};
}

} // namespace fusescope::ir
