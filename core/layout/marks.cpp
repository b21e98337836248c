#include "core/layout/marks.h"

#include "core/ir/kinds.h"
#include "core/ir/passes.h"

#include <algorithm>

namespace fusescope::layout {
namespace {

/// Finds where in an outline to book what any node of the run did.
class NodeOwners {
public:
    NodeOwners(const Outline& outline, const ir::Lineage& lineage)
        : outline_(outline), lineage_(lineage), program_(outline.graph().program()),
          plans_(program_.nodes.size() + 1) {
        std::vector<bool> seen(program_.graphs.size() + 1);
        for (const ir::Pass& pass : program_.passes) {
            if (pass.plan == ir::topPlan || !program_.graphs.has(pass.graph) || seen[pass.graph])
                continue;
            seen[pass.graph] = true;
            for (const ir::VersionId version : program_.graphs[pass.graph]) {
                ir::PlanId& plan = plans_[program_.versions[version].id];
                plan = std::max(plan, pass.plan);
            }
        }
    }

    /// The node's own item; else the fallback that ran it; else the items of what it was made from. A copy
    /// in another plan does not stand for it. A preview runs Dynamo's nodes, so there what was made from it
    /// does.
    std::vector<ItemId> itemsFor(ir::NodeId node) const {
        if (const ItemId fallback = fallbackOf(node); fallback != noItem)
            return {fallback};
        std::vector<ItemId> items;
        for (const ir::NodeId counterpart : lineage_.counterparts(node, outline_.graph()))
            if (const ItemId item = outline_.itemOf(counterpart);
                item != noItem &&
                (counterpart <= node || (ir::isFromDynamo(program_) && plans_[counterpart] == plans_[node])))
                items.push_back(item);
        return items;
    }

private:
    ItemId fallbackOf(ir::NodeId node) const {
        if (!program_.nodes.has(node) || outline_.graph().contains(node))
            return noItem;
        for (ir::PlanId plan = plans_[node]; plan != 0; plan = program_.plans[plan].parent) {
            const ItemId owner = outline_.itemOf(program_.plans[plan].owner);
            if (owner == noItem || program_.plans[plan].kind != ir::PlanKind::Fallback)
                continue;
            for (const ItemId part : outline_.children(owner))
                if (outline_[part].kind == ItemKind::Fallback)
                    return part;
            return owner;
        }
        return noItem;
    }

    const Outline& outline_;
    const ir::Lineage& lineage_;
    const ir::Program& program_;
    std::vector<ir::PlanId> plans_; ///< By node: the last plan to hold it, or 0 for the top one.
};

template <class Amount>
void sumUpwards(const Outline& outline, std::vector<Amount>& amounts) {
    for (ItemId item = outline.size() - 1; item > 0; --item)
        amounts[outline[item].parent] += amounts[item];
}

bool holdsWork(const Outline& outline, ItemId arm) {
    for (ItemId item = arm + 1; item < outline[arm].end; ++item)
        if (outline[item].kind == ItemKind::Op && outline[item].ops > 0)
            return true;
    return false;
}

} // namespace

ChangeMarks markChanges(const Outline& outline, ir::GraphId other, bool otherIsEarlier) {
    const ir::Graph& graph = outline.graph();
    const ir::Diff diff = otherIsEarlier ? ir::diff(graph.program(), other, graph.id())
                                         : ir::diff(graph.program(), graph.id(), other);
    ChangeMarks marks{std::vector(outline.size(), ir::Change::None), std::vector<int>(outline.size())};
    const auto mark = [&](const std::vector<ir::NodeId>& nodes, ir::Change change) {
        for (const ir::NodeId node : nodes) {
            const ItemId item = outline.itemOf(node);
            if (item == noItem)
                continue;
            if (outline.nodeOf(item) == node)
                marks.own[item] = change;
            else
                ++marks.inside[item];
        }
    };
    mark(diff.changed, ir::Change::Changed);
    mark(diff.moved, ir::Change::Moved);
    mark(otherIsEarlier ? diff.added : diff.removed,
         otherIsEarlier ? ir::Change::Added : ir::Change::Removed);
    for (ItemId item = outline.size() - 1; item > 0; --item)
        marks.inside[outline[item].parent] +=
            marks.inside[item] + (marks.own[item] == ir::Change::None ? 0 : 1);
    return marks;
}

std::vector<double> sumAmounts(const Outline& outline, const ir::Lineage& lineage,
                               const NodeAmounts& amounts) {
    const NodeOwners owners(outline, lineage);
    std::vector<double> sums(outline.size());
    for (const auto& [node, amount] : amounts) {
        ItemId holder = noItem;
        for (const ItemId item : owners.itemsFor(node))
            holder = holder == noItem ? item : outline.commonContainer(holder, item);
        if (holder != noItem)
            sums[holder] += amount;
    }
    sumUpwards(outline, sums);
    return sums;
}

std::vector<bool> markIdle(const Outline& outline, const ir::Lineage& lineage, const Path& path) {
    const NodeOwners owners(outline, lineage);
    std::vector<int> runs(outline.size());
    for (const ir::NodeId node : path.ran)
        for (const ItemId item : owners.itemsFor(node))
            if (outline[item].kind == ItemKind::Op || outline[item].kind == ItemKind::Group ||
                outline[item].kind == ItemKind::Fallback)
                ++runs[item];
    sumUpwards(outline, runs);

    std::vector<bool> idle(outline.size());
    for (ItemId item = 1; item < outline.size(); ++item) {
        const ItemId parent = outline[item].parent;
        if (outline[item].kind == ItemKind::Arm) {
            idle[item] = runs[0] > 0 && runs[item] == 0 && holdsWork(outline, item);
        } else if (outline[item].kind == ItemKind::Guarded) {
            idle[item] = runs[0] > 0 && !path.verdicts.contains(outline.nodeOf(item));
        } else if (outline[parent].kind == ItemKind::Guarded && outline[item].kind != ItemKind::Guard) {
            const auto verdict = path.verdicts.find(outline.nodeOf(parent));
            const bool fastPath =
                outline[item].node == ir::Graph::none || outline.graph()[outline[item].node].block == 0;
            idle[item] = verdict != path.verdicts.end() &&
                         !(fastPath ? verdict->second.first : verdict->second.second);
        }
    }
    return idle;
}

std::vector<bool> markHolders(const Outline& outline, std::span<const ir::NodeId> nodes) {
    std::vector<bool> marked(outline.size());
    for (const ir::NodeId node : nodes) {
        ItemId item = outline.itemOf(node);
        // A shared constant is folded into one of its users, which has nothing to do with the others.
        if (item != noItem && nodes.size() > 1 && outline.nodeOf(item) != node &&
            ir::isPlumbing(outline.graph().find(node)->kind))
            continue;
        for (; item > 0 && !marked[item]; item = outline[item].parent)
            marked[item] = true;
    }
    return marked;
}

} // namespace fusescope::layout
