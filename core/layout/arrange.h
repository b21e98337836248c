#pragma once

#include "core/layout/geometry.h"

#include <compare>
#include <memory>
#include <vector>

/// Places the children of one container. It knows sizes and connections only, so that containers that are
/// alike share one result.
namespace fusescope::layout {

struct Block {
    int width = 0;
    int height = 0;
    int pillWidth = 0;                              ///< Of the label under it; 0 without one.
    auto operator<=>(const Block&) const = default; // NOLINT(modernize-use-nullptr): a false alarm.
};

struct Connection {
    static constexpr int border = -1;
    static constexpr int anywhere = -1;

    int from = border; ///< A block's place in the list. Always before `to`.
    int to = border;
    int wire = 0;         ///< Connections of one wire share a line, and a port at the top.
    int exit = 0;         ///< Those to the border that have the same exit share a port at the bottom.
    int fromX = anywhere; ///< Where the block has a port of its own for it, from its left side.
    int toX = anywhere;
    bool labelled = false;                               ///< It needs room for a word half-way.
    auto operator<=>(const Connection&) const = default; // NOLINT(modernize-use-nullptr): a false alarm.
};

struct Problem {
    std::vector<Block> blocks; ///< In program order.
    std::vector<Connection> connections;
    int header = 0;
    int padding = 0;
    int minWidth = 0;
    bool wraps = false;                               ///< A very tall result may be cut into columns.
    auto operator<=>(const Problem&) const = default; // NOLINT(modernize-use-nullptr): a false alarm.
};

struct Arrangement {
    double width = 0;
    double height = 0;
    std::vector<Rect> blocks;
    /// For each connection, the points that it passes. Between two that differ in both x and y it is an
    /// S-curve, vertical at its ends. A route leaves out what it shares with an earlier one. It is empty for
    /// a connection that is too long to draw, and gets a tag at each end.
    std::vector<std::vector<Point>> routes;
};

inline constexpr int pillHeight = 16;
inline constexpr int pillDrop = 5; ///< From a block to its pill.
inline constexpr int tagWidth =
    76; ///< Kept free at the left of a block for tags of its inputs, and at its right.

/// Thread-safe: calls take turns in Graphviz. Results are kept, up to a bound, for equal problems.
std::shared_ptr<const Arrangement> arrange(const Problem& problem);
void forgetArrangements();

} // namespace fusescope::layout
