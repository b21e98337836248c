#pragma once

#include "core/ir/diff.h"
#include "core/ir/lineage.h"
#include "core/layout/outline.h"

#include <functional>

/// What is said about an outline's items, on top of their layout. Each table is by item.
namespace fusescope::layout {

struct ChangeMarks {
    std::vector<ir::Change> own;
    std::vector<int> inside; ///< Nodes that differ in its contents, or in the plumbing folded into it.
};

/// Against an earlier graph nodes are added; against a later one they are removed.
ChangeMarks markChanges(const Outline& outline, ir::GraphId other, bool otherIsEarlier);

using NodeAmounts = std::vector<std::pair<ir::NodeId, double>>;

/// Each container's sum includes its contents. A node that came later than this graph counts for what it
/// was made from; where that is several nodes, as for a fusion group, for the container that holds them all.
std::vector<double> sumAmounts(const Outline& outline, const ir::Lineage& lineage,
                               const NodeAmounts& amounts);

/// What some calls did.
struct Path {
    std::vector<ir::NodeId> ran;
    /// For each guard's `prim::If` that they reached: whether it ever passed, and whether it ever failed.
    std::unordered_map<ir::NodeId, std::pair<bool, bool>> verdicts;
};

/// The arms, groups and fallbacks that the path left out. Nothing, in a graph that it never entered.
std::vector<bool> markIdle(const Outline& outline, const ir::Lineage& lineage, const Path& path);

/// The items that draw these nodes, and the containers around them.
std::vector<bool> markHolders(const Outline& outline, std::span<const ir::NodeId> nodes);

/// Any table may be empty.
struct Marks {
    ChangeMarks changes;
    std::vector<double> costs;
    double costliest = 0; ///< The cost that gets the strongest colour.
    std::function<std::string(double)> formatCost;
    std::vector<bool> idle;
    std::vector<bool> related;
    std::vector<bool> noted; ///< The user has written about it, or about something hidden in it.
    ItemId selected = noItem;
    ItemId hovered = noItem;
    ItemId failed = noItem; ///< Where the run ended early.
    bool stopped = false;   ///< It was cancelled or timed out there, and did not fail.
};

} // namespace fusescope::layout
