// GraphRecorder's first half: which nodes are new in a snapshot, and what they were made from.

#include "core/ir/kinds.h"
#include "core/optimizer/graphs/graph_recorder.h"
#include "core/optimizer/graphs/walk.h"

namespace fusescope::optimizer {
namespace {

ir::Role roleOf(const jit::Node& node) {
    return ir::roleOf(node.kind().toQualString());
}

/// The group that a guard or its branch stands in front of.
const jit::Node* guardedGroup(const jit::Node& node) {
    const jit::Node* branch = &node;
    if (roleOf(node) == ir::Role::Guard && node.outputs().back()->hasUses())
        branch = node.outputs().back()->uses().front().user;
    if (branch->kind() != c10::prim::If || roleOf(*branch->input()->node()) != ir::Role::Guard)
        return nullptr;
    for (const jit::Node* inner : branch->blocks().front()->nodes())
        if (roleOf(*inner) == ir::Role::Group)
            return inner;
    return nullptr;
}

/// Origins must be older rows, so members come before their group, and it before its guard.
int rankOf(const jit::Node& node) {
    if (roleOf(node) == ir::Role::Group)
        return 1;
    return roleOf(node) == ir::Role::Fallback || guardedGroup(node) != nullptr ? 2 : 0;
}

void addOnce(std::vector<ir::NodeId>& ids, ir::NodeId id) {
    if (id != 0 && std::ranges::find(ids, id) == ids.end())
        ids.push_back(id);
}

} // namespace

void GraphRecorder::findNewcomers(jit::Block& block, jit::Node* holder, bool reverse,
                                  std::vector<Newcomer>& found) {
    forEachNode(block, [&](jit::Node& node) {
        const Tag* tag = tagOf(node);
        // Of several nodes with one tag the first keeps it: a group's member comes before its fallback's
        // copy.
        if (tag != nullptr && tag->id != 0 && tag->kind == node.kind() &&
            states_[tag->id].seenIn != snapshots_)
            states_[tag->id].seenIn = snapshots_;
        else
            found.push_back({&node, holder, reverse});
        for (const c10::Symbol name : nestedGraphs(node))
            findNewcomers(*node.g(name)->block(), &node, name == c10::attr::ReverseSubgraph, found);
    });
}

void GraphRecorder::identify(std::vector<Newcomer>& newcomers) {
    const ir::NodeId firstNew = program_.nodes.size() + 1;
    std::array<std::vector<Newcomer>, 3> byRank;
    for (const Newcomer& newcomer : newcomers)
        byRank.at(rankOf(*newcomer.node)).push_back(newcomer);
    for (const auto& rank : byRank)
        for (const Newcomer& newcomer : rank)
            admit(*newcomer.node, identityOf(newcomer));
    inferReplacements(byRank[0], firstNew);
}

ir::NodeId GraphRecorder::admit(jit::Node& node, ir::NodeIdentity identity) {
    const ir::NodeId id = program_.nodes.add(std::move(identity));
    states_.push_back({.seenIn = snapshots_});
    retag(node, [&](Tag& tag) { tag.id = id; });
    return id;
}

ir::NodeIdentity GraphRecorder::identityOf(const Newcomer& newcomer) {
    jit::Node& node = *newcomer.node;
    ir::NodeIdentity identity;
    if (const jit::Node* group = guardedGroup(node)) {
        addOnce(identity.origins, idOf(*group));
    } else if (rankOf(node) > 0 && subgraphOf(node) != nullptr) {
        identity.origins = membersOf(*subgraphOf(node));
    } else if (const ir::NodeId copied = idOf(node)) {
        identity.origins = {copied};
    } else if (newcomer.reverse) {
        identity.origins = forwardNodesOf(newcomer);
    } else if (node.sourceRange().source() || node.callstack()) {
        const Tag* call = node.callstack() ? tagOf((*node.callstack())->source_range()) : nullptr;
        identity = locator_.locate(node, call != nullptr ? call->id : 0);
        // Code that a pass brings along, such as a decomposition, belongs with the node that it replaces.
        return identity.location == 0 && identity.origins.empty() ? ir::NodeIdentity() : identity;
    }
    inherit(identity, node);
    return identity;
}

std::vector<ir::NodeId> GraphRecorder::membersOf(jit::Graph& subgraph) const {
    std::vector<ir::NodeId> members;
    forEachNode(*subgraph.block(), [&](const jit::Node& member) {
        if (member.kind() != c10::prim::Constant && roleOf(member) != ir::Role::Profile)
            addOnce(members, idOf(member));
    });
    return members;
}

/// Autodiff wraps each forward node's gradient in a prim::GradOf that names only its kind, last node first.
std::vector<ir::NodeId> GraphRecorder::forwardNodesOf(const Newcomer& newcomer) const {
    const jit::Node* gradient = newcomer.node;
    while (gradient != nullptr && gradient->kind() != c10::prim::GradOf)
        gradient = gradient->owningBlock()->owningNode();
    const ir::NodeId differentiable = idOf(*newcomer.holder);
    if (gradient == nullptr || differentiable == 0)
        return {};
    const std::string& kind = gradient->s(c10::attr::name);
    std::vector<ir::NodeId> forward;
    for (const ir::NodeId member : program_.nodes[differentiable].origins)
        if (states_[member].version != 0 && latest(member).kind == kind)
            forward.insert(forward.begin(), member);
    std::vector<const jit::Node*> gradients;
    for (const jit::Node* sibling : gradient->owningBlock()->nodes())
        if (sibling->kind() == c10::prim::GradOf && sibling->s(c10::attr::name) == kind)
            gradients.push_back(sibling);
    if (gradients.size() != forward.size())
        return forward; // Some needed no gradient, and it cannot be told which.
    return {forward[std::ranges::find(gradients, gradient) - gradients.begin()]};
}

/// A new node that feeds an old one stands for whichever node fed it before and is now gone.
void GraphRecorder::inferReplacements(const std::vector<Newcomer>& newcomers, ir::NodeId firstNew) {
    for (auto newcomer = newcomers.rbegin(); newcomer != newcomers.rend(); ++newcomer) {
        const jit::Node& node = *newcomer->node;
        ir::NodeIdentity& identity = program_.nodes[idOf(node)];
        if (!identity.origins.empty() || roleOf(node) == ir::Role::Profile)
            continue;
        for (const jit::Value* output : node.outputs()) {
            for (const jit::Use& use : output->uses()) {
                ir::NodeId user = idOf(*use.user);
                if (const jit::Node* owner = use.user->owningBlock()->owningNode();
                    owner != nullptr && use.user->kind() == c10::prim::Return) {
                    const auto blocks = owner->blocks();
                    const auto index = std::ranges::find(blocks, use.user->owningBlock()) - blocks.begin();
                    const auto known = boundaries_.find({0, idOf(*owner), static_cast<int>(index), true});
                    user = known == boundaries_.end() ? 0 : known->second;
                }
                if (user >= firstNew) {
                    if (node.kind() != c10::prim::Constant && rankOf(*use.user) == 0 && !newcomer->reverse)
                        for (const ir::NodeId origin : program_.nodes[user].origins)
                            addOnce(identity.origins, origin < firstNew ? origin : 0);
                } else if (user != 0 && use.offset < latest(user).inputs.size()) {
                    const ir::NodeId replaced = producers_[latest(user).inputs[use.offset]];
                    if (states_[replaced].seenIn != snapshots_ && !ir::isBoundary(latest(replaced).kind))
                        addOnce(identity.origins, replaced);
                }
            }
        }
        inherit(identity, node);
    }
}

void GraphRecorder::inherit(ir::NodeIdentity& identity, const jit::Node& node) const {
    for (const ir::NodeId origin : identity.origins) {
        if (identity.location == 0)
            identity.location = program_.nodes[origin].location;
        if (identity.module == 0 && rankOf(node) == 0)
            identity.module = program_.nodes[origin].module;
    }
}

} // namespace fusescope::optimizer
