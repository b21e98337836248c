// Folds a flat graph into a tree of containers.
//
// Branches, loops and groups are containers already. Within each block, neighbouring nodes of the same module
// are gathered into a container, from the outermost modules inwards. Only unbroken runs are gathered, so no
// line can leave a container and come back into it. A container that still has too many children is cut into
// sections, at the places that the fewest values cross.

#include "core/layout/folding.h"

#include "core/ir/kinds.h"
#include "core/ir/source.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace fusescope::layout {
namespace {

constexpr std::ptrdiff_t mostChildren = 72;
/// A section has between this many children and twice as many.
constexpr std::ptrdiff_t sectionLength = 24;
constexpr std::ptrdiff_t outerSectionLength = 12;

/// An item with its contents, before the tree is flattened.
struct Draft {
    Item item;
    NodeIndex first = 0; ///< Where it starts in the graph.
    std::vector<Draft> children;
};
using Drafts = std::vector<Draft>;

ItemKey mix(ItemKey seed, ItemKey value) {
    return (seed ^ value) * 0x9e3779b97f4a7c15ULL + (seed >> 29);
}

bool isTerminal(const Draft& draft) {
    return draft.item.kind == ItemKind::Input || draft.item.kind == ItemKind::Output ||
           draft.item.kind == ItemKind::Break;
}

class Folder {
public:
    Folder(const ir::Graph& graph, const Wiring& wiring, bool showPlumbing)
        : graph_(graph), program_(graph.program()), wiring_(wiring), showPlumbing_(showPlumbing),
          crossings_(graph.size() + 1), hasInflow_(graph.size()) {
        constexpr int longestLocalFlow = 200; // Longer ones cross every cut alike.
        for (const Flow& flow : wiring.flows) {
            hasInflow_[flow.to.node] = true;
            if (flow.to.node > flow.from.node && flow.to.node - flow.from.node < longestLocalFlow) {
                ++crossings_[flow.from.node + 1];
                --crossings_[flow.to.node + 1];
            }
        }
        std::partial_sum(crossings_.begin(), crossings_.end(), crossings_.begin());
    }

    std::vector<Item> run() && {
        Draft root = container({.kind = ItemKind::Root, .module = 1}, inModules(block(none, 0), 1));
        flatten(root, noItem, 0);
        return std::move(items_);
    }

private:
    Draft container(Item item, Drafts children) const {
        const bool counted = item.kind != ItemKind::Fallback && item.kind != ItemKind::Check;
        for (const Draft& child : children) {
            item.ops += counted ? child.item.ops : 0;
            item.groups += counted ? child.item.groups : 0;
        }
        const NodeIndex first = item.node != none ? item.node : children.empty() ? 0 : children.front().first;
        for (auto length = sectionLength; std::ssize(children) > mostChildren; length = outerSectionLength)
            children = inSections(std::move(children), length);
        return {item, first, std::move(children)};
    }

    /// Cuts where the fewest flows cross, which makes the sections of an unrolled loop alike.
    Drafts inSections(Drafts drafts, std::ptrdiff_t length) const {
        const auto first = std::find_if_not(drafts.begin(), drafts.end(), isTerminal);
        const bool fewTerminals = first - drafts.begin() < length;
        const auto last = drafts.end() - (isTerminal(drafts.back()) ? 1 : 0);
        auto start = fewTerminals ? first : drafts.begin();
        Drafts result(std::make_move_iterator(drafts.begin()), std::make_move_iterator(start));
        while (start < last) {
            const auto cut =
                last - start <= 2 * length
                    ? last
                    : std::min_element(start + length, std::min(start + 2 * length, last - length / 2),
                                       [this](const Draft& a, const Draft& b) {
                                           return crossings_[a.first] < crossings_[b.first];
                                       });
            result.push_back(container({.kind = ItemKind::Section},
                                       {std::make_move_iterator(start), std::make_move_iterator(cut)}));
            start = cut;
        }
        std::move(last, drafts.end(), std::back_inserter(result));
        return result;
    }

    /// The child of `outer` on the way to `module`; 0 when `module` is not strictly inside it.
    ir::ModuleId stepTowards(ir::ModuleId outer, ir::ModuleId module) const {
        while (program_.modules.has(module) && program_.modules[module].parent != outer)
            module = program_.modules[module].parent < module ? program_.modules[module].parent : 0;
        return program_.modules.has(module) ? module : 0;
    }

    Drafts inModules(Drafts drafts, ir::ModuleId outer) const {
        Drafts result;
        for (auto start = drafts.begin(); start != drafts.end();) {
            const ir::ModuleId module = stepTowards(outer, start->item.module);
            const auto stop = std::find_if(start + 1, drafts.end(), [&](const Draft& next) {
                return stepTowards(outer, next.item.module) != module;
            });
            Drafts run(std::make_move_iterator(start), std::make_move_iterator(stop));
            start = stop;
            if (module != 0)
                run = inModules(std::move(run), module);
            // A module around a single op, or a single other module, would only be a second border.
            const auto real = std::count_if(run.begin(), run.end(), [](const Draft& each) {
                return each.item.kind != ItemKind::Profile;
            });
            if (module != 0 && real > 1)
                result.push_back(container({.kind = ItemKind::Module, .module = module}, std::move(run)));
            else
                std::move(run.begin(), run.end(), std::back_inserter(result));
        }
        return result;
    }

    Drafts block(NodeIndex owner, int number) const {
        Drafts drafts;
        for (const NodeIndex index : graph_.children(owner, number)) {
            const ir::Node& node = graph_[index];
            if (!wiring_.shown[index] || joinsUnit(index))
                continue;
            if (node.kind == ir::kind::param) {
                for (int slot = 0; slot < std::ssize(node.outputs); ++slot)
                    if (showPlumbing_ || !isAmbientParam(graph_, {index, slot}))
                        drafts.push_back({{.kind = ItemKind::Input, .node = index, .slot = slot}, index});
            } else if (node.kind != ir::kind::result) {
                drafts.push_back(draftOf(index));
            } else if (owner == none) {
                drafts.push_back(
                    {{.kind = ir::isGraphBreak(node) ? ItemKind::Break : ItemKind::Output, .node = index},
                     index});
            }
        }
        // What the executor made up, such as a profile node, goes with the node that follows it.
        for (auto at = std::ssize(drafts) - 2; at >= 0; --at)
            if (drafts[at].item.module == 0 && !isTerminal(drafts[at]))
                drafts[at].item.module = drafts[at + 1].item.module;
        return drafts;
    }

    bool joinsUnit(NodeIndex index) const {
        const auto users = graph_.users(index);
        return !users.empty() && guardOf(graph_, users.front()) == index;
    }

    Draft draftOf(NodeIndex index) const {
        const ir::Node& node = graph_[index];
        Item item{.node = index, .module = moduleOf(index)};
        if (const NodeIndex guard = guardOf(graph_, index); guard != none)
            return guarded(item, guard);
        if (node.kind == ir::kind::branch)
            return branch(item);
        if (node.kind == ir::kind::loop) {
            item.kind = ItemKind::Loop;
            return container(item, inModules(block(index, 0), std::max(item.module, 1)));
        }
        switch (runsFallback(graph_, index) ? ir::Role::Fallback : ir::roleOf(node.kind)) {
        case ir::Role::Profile:
            return {{.kind = ItemKind::Profile, .node = index}, index};
        case ir::Role::Guard:
            return {{.kind = ItemKind::Guard, .node = index}, index};
        case ir::Role::Group:
            item.groups = ir::isFusionGroup(node.kind) ? 1 : 0;
            return subgraph(item, item.groups > 0 ? ItemKind::Group : ItemKind::Subgraph);
        case ir::Role::Fallback:
            return subgraph(item, ItemKind::Fallback);
        default:
            if (!node.blocks.empty())
                return subgraph(item, ItemKind::Subgraph);
            item.ops = ir::isPlumbing(node.kind) ? 0 : 1;
            return {item, index};
        }
    }

    ir::ModuleId commonModule(const Drafts& drafts) const {
        ir::ModuleId common = 0;
        for (const Draft& draft : drafts)
            if (draft.item.ops > 0)
                common = ir::commonModule(program_, common, draft.item.module);
        return common;
    }

    Draft subgraph(Item item, ItemKind kind) const {
        Drafts body = block(item.node, 0);
        item.kind = kind;
        item.module = kind == ItemKind::Subgraph && item.module != 0 ? item.module : commonModule(body);
        // A fusion group is small, and reads best as one flat formula.
        const bool flat = kind != ItemKind::Subgraph;
        return container(item, flat ? std::move(body) : inModules(std::move(body), std::max(item.module, 1)));
    }

    Draft guarded(Item item, NodeIndex guard) const {
        Drafts parts;
        parts.push_back(draftOf(guard));
        for (int number = 0; number < std::ssize(graph_[item.node].blocks); ++number)
            for (Draft& part : block(item.node, number))
                parts.push_back(std::move(part));
        item.kind = ItemKind::Guarded;
        item.module = commonModule(parts);
        return container(item, std::move(parts));
    }

    Draft branch(Item item) const {
        Drafts arms;
        for (int number = 0; number < std::ssize(graph_[item.node].blocks); ++number) {
            Drafts body = inModules(block(item.node, number), std::max(item.module, 1));
            const std::vector<NodeIndex> nodes = graph_.children(item.node, number);
            if (!body.empty() || (!nodes.empty() && hasInflow_[nodes.back()]))
                arms.push_back(
                    container({.kind = ItemKind::Arm, .node = item.node, .slot = number}, std::move(body)));
        }
        item.kind = isBookkeeping(item.node) ? ItemKind::Check : ItemKind::Branch;
        return container(item, std::move(arms));
    }

    /// Gives no tensor, and neither changes one that flows in nor computes one from it.
    bool isBookkeeping(NodeIndex owner) const {
        for (NodeIndex index = owner + 1; index < graph_.endOf(owner); ++index) {
            const ir::Node& node = graph_[index];
            const bool computes = ir::roleOf(node.kind) == ir::Role::Op &&
                                  !ir::isAten(node.kind, "__getitem__") &&
                                  (givesTensor(program_, node) || ir::mutatesFirstInput(node.kind));
            if (ir::isGroup(node.kind) || (computes && hasInflow_[index]))
                return false;
        }
        return !givesTensor(program_, graph_[owner]);
    }

    /// Saving a scripted model loses the call stacks of its branches and loops, but not of their conditions.
    ir::ModuleId moduleOf(NodeIndex index) const {
        ir::ModuleId best = program_.nodes[graph_[index].id].module;
        while (!graph_[index].inputs.empty() &&
               (ir::roleOf(graph_[index].kind) == ir::Role::Control || ir::isProfile(graph_[index].kind))) {
            const auto inputs = graph_.definitions(index);
            const auto computed = std::find_if(inputs.begin(), inputs.end(), [this](const auto& input) {
                return input.node != none && graph_[input.node].kind != ir::kind::constant;
            });
            if (computed == inputs.end() || computed - inputs.begin() > 1)
                break;
            index = computed->node;
            if (const ir::ModuleId module = program_.nodes[graph_[index].id].module;
                stepTowards(best, module) != 0)
                best = module;
        }
        return best;
    }

    ItemKey keyOf(const Item& item) {
        const auto kind = static_cast<ItemKey>(item.kind);
        if (item.kind == ItemKind::Module)
            return mix(mix(kind << 32, item.module), moduleRuns_[item.module]++);
        if (item.kind == ItemKind::Section)
            return mix(items_[item.parent].key + 1, item.slot);
        return item.node == none ? 0 : mix(mix(kind << 32, graph_[item.node].id), item.slot);
    }

    void flatten(const Draft& draft, ItemId parent, int sectionsBefore) {
        const auto id = static_cast<ItemId>(items_.size());
        Item item = draft.item;
        item.parent = parent;
        if (item.kind == ItemKind::Section)
            item.slot = sectionsBefore;
        if (parent != noItem) {
            const ItemKind above = items_[parent].kind;
            item.level =
                items_[parent].level +
                (above == ItemKind::Module || above == ItemKind::Branch || above == ItemKind::Loop ? 1 : 0);
        }
        item.key = keyOf(item);
        items_.push_back(item);
        int sections = 0;
        for (const Draft& child : draft.children) {
            flatten(child, id, sections);
            sections += child.item.kind == ItemKind::Section ? 1 : 0;
        }
        items_[id].end = static_cast<ItemId>(items_.size());
    }

    const ir::Graph& graph_;
    const ir::Program& program_;
    const Wiring& wiring_;
    bool showPlumbing_;
    std::vector<int> crossings_; ///< The flows that pass from before each node to it or beyond.
    std::vector<bool> hasInflow_;
    std::unordered_map<ir::ModuleId, int> moduleRuns_;
    std::vector<Item> items_;
};

} // namespace

std::vector<Item> fold(const ir::Graph& graph, const Wiring& wiring, bool showPlumbing) {
    return Folder(graph, wiring, showPlumbing).run();
}

} // namespace fusescope::layout
