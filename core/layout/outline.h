#pragma once

#include "core/layout/wiring.h"

namespace fusescope::layout {

/// An item's place in its outline, where each is followed by its contents. The root is 0.
using ItemId = int;
inline constexpr ItemId noItem = -1;
/// Names a container in a way that lasts from pass to pass.
using ItemKey = std::uint64_t;

enum class ItemKind : std::uint8_t {
    Root,
    Op,
    Input,
    Output,
    Break, ///< The end of a plan that Python goes on from.
    Profile,
    Guard,
    Module,  ///< An unbroken run of one module's nodes. Being unbroken, no path leaves it and comes back.
    Section, ///< A piece of a container that has too many children to lay out at once.
    Branch,
    Check, ///< A branch that computes no tensor: it raises an error, counts batches or works out a size.
    Arm,   ///< One block of a branch.
    Loop,
    Subgraph, ///< Any other nested graph, such as a differentiable one.
    Guarded,  ///< A guard, its group and its fallback.
    Group,    ///< A fusion group.
    Fallback,
};

struct Item {
    ItemKind kind = ItemKind::Op;
    ItemId parent = noItem;
    ItemId end = 0;                   ///< One past the last item inside it.
    NodeIndex node = ir::Graph::none; ///< None for the root, modules and sections.
    int slot = 0; ///< An Input's output, an Arm's block, or a Section's place among its siblings.
    ir::ModuleId module = 0;
    int level = 0; ///< How many modules, branches and loops it is in.
    ItemKey key = 0;
    int ops = 0;    ///< Inside it, leaving out fallbacks and checks; 1 for an op.
    int groups = 0; ///< Fusion groups, likewise.
};

/// A flow as one container draws it. An end at the container itself is a port in its border.
struct Link {
    ItemId from = 0;
    ItemId to = 0;
    Wire wire = 0;
    Wire toWire = 0; ///< Differs from `wire` where a block's result becomes its owner's output.
    ir::Output value;
    FlowKind kind = FlowKind::Data;
};

/// A graph folded into a tree of containers. It does not depend on which of them are open.
class Outline {
public:
    /// O(n log n). The program must outlive it.
    Outline(const ir::Program& program, ir::GraphId graph, const FoldOptions& options = {});

    const ir::Graph& graph() const { return graph_; }
    const FoldOptions& options() const { return options_; }
    ItemId size() const { return static_cast<ItemId>(items_.size()); }
    const Item& operator[](ItemId item) const { return items_[item]; }

    bool isContainer(ItemId item) const {
        return items_[item].end > item + 1 || items_[item].kind == ItemKind::Arm;
    }
    /// Arms, guarded units and the root are open whenever their parent is.
    bool canClose(ItemId item) const;
    bool holds(ItemId container, ItemId item) const {
        return item >= container && item < items_[container].end;
    }
    std::vector<ItemId> children(ItemId container) const;
    ItemId commonContainer(ItemId first, ItemId second) const;
    /// noItem when there is none.
    ItemId firstOfKind(ItemKind kind) const;

    /// The item that draws the node, or that it is folded into. noItem when there is none.
    ItemId itemOf(ir::NodeId node) const;
    /// 0 for the root, modules and sections.
    ir::NodeId nodeOf(ItemId item) const;

    /// The lines inside a container, each once. Linear in the flows that touch its contents.
    std::vector<Link> links(ItemId container) const;

private:
    void placeFlows(const Wiring& wiring);
    ItemId childHolding(ItemId container, ItemId item) const;

    ir::Graph graph_;
    FoldOptions options_;
    std::vector<Item> items_;
    std::vector<ItemId> itemsByNode_;
    std::vector<Link> flows_;   ///< Between the items at their very ends, sorted by target.
    std::vector<int> bySource_; ///< Places in `flows_`, sorted by source.
};

} // namespace fusescope::layout
