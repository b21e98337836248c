// Nodes form a family tree across passes: each names the older nodes that it was made from, and a group
// counts as made from its members. Every question here is a walk up or down that tree. A walk never turns
// round, which is why selecting one inlined op lights up the call that it came from, but not the other ops of
// that call.

#include "core/ir/lineage.h"

#include "core/ir/kinds.h"
#include "core/ir/passes.h"

#include <algorithm>
#include <unordered_set>

namespace fusescope::ir {
namespace {

void sortUnique(std::vector<NodeId>& nodes) {
    std::sort(nodes.begin(), nodes.end());
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
}

} // namespace

Lineage::Lineage(const Program& program)
    : program_(&program), latest_(program.nodes.size() + 1), products_(program.nodes.size() + 1) {
    VersionId version = 0;
    for (const Node& node : program.versions)
        latest_[program.nodes.has(node.id) ? node.id : 0] = ++version;
    for (NodeId node = 1; node <= program.nodes.size(); ++node)
        for (const NodeId origin : program.nodes[node].origins)
            if (program.nodes.has(origin))
                products_[origin].push_back(node);
    indexGroups();
}

// A group goes on taking members after it is made, so its origins may not name them all.
void Lineage::indexGroups() {
    std::vector<bool> groupVersions{false};
    for (const Node& node : program_->versions)
        groupVersions.push_back(!node.blocks.empty() && isGroup(node.kind));
    for (GraphId id = program_->graphs.size(); id > 0; --id) {
        const Snapshot& snapshot = program_->graphs[id];
        for (std::size_t at = 0; at < snapshot.size(); ++at) {
            if (!groupVersions[snapshot[at]] || members_.contains(program_->versions[snapshot[at]].id))
                continue;
            const NodeId group = program_->versions[snapshot[at]].id;
            std::vector<NodeId>& members = members_[group];
            std::unordered_set<NodeId> owners{group};
            for (std::size_t inner = at + 1; inner < snapshot.size(); ++inner) {
                const Node& node = program_->versions[snapshot[inner]];
                if (!owners.contains(node.parent) || (node.parent == group && node.block > 0))
                    break;
                if (!node.blocks.empty())
                    owners.insert(node.id);
                if (!isBoundary(node.kind) && program_->nodes.has(node.id)) {
                    members.push_back(node.id);
                    products_[node.id].push_back(group);
                }
            }
        }
    }
    for (GroupId group = 1; group <= program_->groups.size(); ++group) {
        groups_.emplace(program_->groups[group].node, group);
        for (const NodeId member : members(program_->groups[group].node))
            groups_.emplace(member, group);
    }
}

const Node* Lineage::latest(NodeId node) const {
    const bool known = node > 0 && node < std::ssize(latest_) && latest_[node] != 0;
    return known ? &program_->versions[latest_[node]] : nullptr;
}

/// Visits each node reached once, and goes on from it while `visit` returns true.
template <class Visit>
void Lineage::walk(std::span<const NodeId> from, Direction direction, Visit visit) const {
    std::vector<bool> seen(latest_.size());
    std::vector<NodeId> pending;
    const auto known = [this](NodeId node) { return node > 0 && node < std::ssize(latest_); };
    const auto reach = [&](std::span<const NodeId> nodes) {
        for (const NodeId node : nodes) {
            if (!known(node) || seen[node])
                continue;
            seen[node] = true;
            if (visit(node))
                pending.push_back(node);
        }
    };
    std::copy_if(from.begin(), from.end(), std::back_inserter(pending), known);
    while (!pending.empty()) {
        const NodeId node = pending.back();
        pending.pop_back();
        if (direction == Direction::Down) {
            reach(products_[node]);
        } else {
            reach(program_->nodes[node].origins);
            reach(members(node));
        }
    }
}

std::vector<NodeId> Lineage::reachable(std::span<const NodeId> from, Direction direction) const {
    std::vector<NodeId> found;
    walk(from, direction, [&](NodeId node) {
        found.push_back(node);
        return true;
    });
    sortUnique(found);
    return found;
}

std::vector<NodeId> Lineage::descendants(NodeId node) const {
    return reachable({&node, 1}, Direction::Down);
}

std::vector<NodeId> Lineage::related(std::span<const NodeId> nodes) const {
    std::vector<NodeId> found = reachable(nodes, Direction::Up);
    const std::vector<NodeId> below = reachable(nodes, Direction::Down);
    found.insert(found.end(), below.begin(), below.end());
    std::copy_if(nodes.begin(), nodes.end(), std::back_inserter(found),
                 [](NodeId node) { return node != 0; });
    sortUnique(found);
    return found;
}

std::vector<NodeId> Lineage::counterparts(NodeId node, const Graph& graph) const {
    if (graph.contains(node))
        return {node};
    std::vector<NodeId> found;
    for (const Direction direction : {Direction::Up, Direction::Down}) {
        if (!found.empty())
            break;
        walk({&node, 1}, direction, [&](NodeId each) {
            if (graph.contains(each))
                found.push_back(each);
            return !graph.contains(each);
        });
    }
    std::sort(found.begin(), found.end(),
              [&](NodeId a, NodeId b) { return graph.indexOf(a) < graph.indexOf(b); });
    return found;
}

GroupId Lineage::groupOf(NodeId node) const {
    const auto found = groups_.find(node);
    return found == groups_.end() ? 0 : found->second;
}

std::span<const NodeId> Lineage::members(NodeId group) const {
    const auto found = members_.find(group);
    return found == members_.end() ? std::span<const NodeId>() : found->second;
}

HistoryStep Lineage::step(NodeId node, PassId pass, VersionId before, VersionId after) const {
    using What = HistoryStep::What;
    if (before == 0) {
        const What what = previousPass(*program_, pass) == 0 ? What::Appeared : What::Created;
        return {what, pass, after, program_->nodes[node].origins};
    }
    if (after == 0) {
        const Graph graph(*program_, program_->passes[pass].graph);
        const PassId previous = previousPass(*program_, pass);
        const Graph old(*program_, program_->passes[previous].graph);
        std::vector<NodeId> successors = descendants(node);
        std::erase_if(successors, [&](NodeId each) { return !graph.contains(each) || old.contains(each); });
        return {What::Removed, pass, before, successors};
    }
    const Node& was = program_->versions[before];
    const Node& now = program_->versions[after];
    if (was.parent == now.parent && was.block == now.block)
        return {What::Changed, pass, after, {}};
    if (members_.contains(now.parent))
        return {What::Fused, pass, after, {now.parent}};
    return {What::Moved, pass, after, {}};
}

std::vector<HistoryStep> Lineage::history(NodeId node) const {
    if (!latest(node))
        return {};
    std::vector<bool> own{false};
    for (const Node& version : program_->versions)
        own.push_back(version.id == node);
    std::vector<VersionId> versionIn{0}; // By GraphId.
    for (const Snapshot& snapshot : program_->graphs) {
        const auto found =
            std::find_if(snapshot.begin(), snapshot.end(), [&](VersionId each) { return own[each]; });
        versionIn.push_back(found == snapshot.end() ? 0 : *found);
    }
    std::vector<HistoryStep> steps;
    std::unordered_map<PlanId, VersionId> current;
    for (PassId pass = 1; pass <= program_->passes.size(); ++pass) {
        const VersionId after = versionIn[program_->passes[pass].graph];
        VersionId& before = current[program_->passes[pass].plan];
        if (before != after)
            steps.push_back(step(node, pass, before, after));
        before = after;
    }
    return steps;
}

} // namespace fusescope::ir
