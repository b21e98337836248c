#include "core/layout/outline.h"

#include "core/layout/folding.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace fusescope::layout {

Outline::Outline(const ir::Program& program, ir::GraphId graph, const FoldOptions& options)
    : graph_(program, graph), options_(options), itemsByNode_(graph_.size(), noItem) {
    const Wiring wiring = wire(graph_, options);
    items_ = fold(graph_, wiring, options.showPlumbing);
    for (ItemId item = size() - 1; item > 0; --item)
        if (items_[item].node != ir::Graph::none)
            itemsByNode_[items_[item].node] = item;
    placeFlows(wiring);
    for (NodeIndex node = 0; node < graph_.size(); ++node)
        if (wiring.shown[node] && itemsByNode_[node] == noItem && graph_.parentOf(node) != ir::Graph::none)
            itemsByNode_[node] = itemsByNode_[graph_.parentOf(node)];
    for (NodeIndex node = 0; node < graph_.size(); ++node)
        if (!wiring.shown[node] && wiring.hosts[node] != ir::Graph::none)
            itemsByNode_[node] = itemsByNode_[wiring.hosts[node]];
}

void Outline::placeFlows(const Wiring& wiring) {
    // Finds an Input or an Arm among siblings that share a node. Sections may lie between them.
    const auto withSlot = [this](ItemId first, ItemKind kind, int slot) {
        for (ItemId item = first; item < size() && items_[item].node <= items_[first].node;
             item = items_[item].kind == ItemKind::Arm ? items_[item].end : item + 1)
            if (items_[item].kind == kind && items_[item].slot == slot)
                return item;
        return noItem;
    };
    const auto itemAt = [&](Terminal terminal) {
        const ItemId item = itemsByNode_[terminal.node];
        return item != noItem && items_[item].kind == ItemKind::Input
                   ? withSlot(item, ItemKind::Input, terminal.slot)
                   : item;
    };
    flows_.reserve(wiring.flows.size());
    for (const Flow& flow : wiring.flows) {
        Link link{itemAt(flow.from), itemAt(flow.to), flow.wire, 0, flow.value, flow.kind};
        if (flow.exit != 0) {
            const ItemId owner = itemsByNode_[graph_.parentOf(flow.to.node)];
            const ItemId arm = withSlot(owner, ItemKind::Arm, graph_[flow.to.node].block);
            link.to = arm == noItem ? owner : arm;
            link.toWire = flow.exit;
            if (arm != noItem)
                flows_.push_back({arm, owner, flow.exit, flow.exit, flow.value});
        }
        if (link.from != noItem && link.to != noItem)
            flows_.push_back(link);
    }
    std::stable_sort(flows_.begin(), flows_.end(), [](const Link& a, const Link& b) { return a.to < b.to; });
    bySource_.resize(flows_.size());
    std::iota(bySource_.begin(), bySource_.end(), 0);
    std::stable_sort(bySource_.begin(), bySource_.end(),
                     [this](int a, int b) { return flows_[a].from < flows_[b].from; });
}

bool Outline::canClose(ItemId item) const {
    const ItemKind kind = items_[item].kind;
    return isContainer(item) && kind != ItemKind::Root && kind != ItemKind::Arm && kind != ItemKind::Guarded;
}

std::vector<ItemId> Outline::children(ItemId container) const {
    std::vector<ItemId> found;
    for (ItemId item = container + 1; item < items_[container].end; item = items_[item].end)
        found.push_back(item);
    return found;
}

ItemId Outline::commonContainer(ItemId first, ItemId second) const {
    while (!holds(first, second))
        first = items_[first].parent;
    return first;
}

ItemId Outline::firstOfKind(ItemKind kind) const {
    const auto found =
        std::find_if(items_.begin(), items_.end(), [kind](const Item& item) { return item.kind == kind; });
    return found == items_.end() ? noItem : static_cast<ItemId>(found - items_.begin());
}

ItemId Outline::itemOf(ir::NodeId node) const {
    const NodeIndex index = graph_.indexOf(node);
    return index == ir::Graph::none ? noItem : itemsByNode_[index];
}

ir::NodeId Outline::nodeOf(ItemId item) const {
    return items_[item].node == ir::Graph::none ? 0 : graph_[items_[item].node].id;
}

/// The container itself for anything that is not strictly inside it.
ItemId Outline::childHolding(ItemId container, ItemId item) const {
    if (item == container || !holds(container, item))
        return container;
    while (items_[item].parent != container)
        item = items_[item].parent;
    return item;
}

std::vector<Link> Outline::links(ItemId container) const {
    const ItemId end = items_[container].end;
    std::vector<Link> found;
    auto inward = std::partition_point(flows_.begin(), flows_.end(),
                                       [&](const Link& flow) { return flow.to < container; });
    for (; inward != flows_.end() && inward->to < end; ++inward) {
        Link link = *inward;
        const bool leaves = link.to == container && link.toWire != 0;
        link.from = childHolding(container, link.from);
        link.to = childHolding(container, link.to);
        link.toWire = leaves ? link.toWire : link.wire;
        if (link.from != link.to || leaves)
            found.push_back(link);
    }
    auto outward = std::partition_point(bySource_.begin(), bySource_.end(),
                                        [&](int flow) { return flows_[flow].from <= container; });
    for (; outward != bySource_.end() && flows_[*outward].from < end; ++outward)
        if (const Link& flow = flows_[*outward]; !holds(container, flow.to))
            found.push_back(
                {childHolding(container, flow.from), container, flow.wire, flow.wire, flow.value, flow.kind});

    const auto ends = [](const Link& link) { return std::tie(link.from, link.to, link.wire, link.toWire); };
    std::stable_sort(found.begin(), found.end(),
                     [&](const Link& a, const Link& b) { return ends(a) < ends(b); });
    found.erase(std::unique(found.begin(), found.end(),
                            [&](const Link& a, const Link& b) { return ends(a) == ends(b); }),
                found.end());
    // A change in place in one arm comes before nothing in the other.
    std::erase_if(found, [&](const Link& link) {
        return link.from != container && link.to != container &&
               (link.from > link.to || items_[link.to].kind == ItemKind::Arm);
    });
    return found;
}

} // namespace fusescope::layout
