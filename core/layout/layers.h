#pragma once

#include "core/layout/arrange.h"

namespace fusescope::layout {

inline constexpr int border = Connection::border;

/// A problem as rows, in which every step leads from one row to the next. The first row holds the ports at
/// the top and the last those at the bottom.
struct Layers {
    struct Cell {
        int row = 0;
        int width = 0; ///< With room for pills and tags. 0 for ports and for the lanes of passing lines.
    };
    struct Step {
        int from = 0;
        int to = 0;
        int fromOffset = 0; ///< From the cell's centre.
        int toOffset = 0;
        auto operator<=>(const Step&) const = default; // NOLINT(modernize-use-nullptr): a false alarm.
    };

    int rows = 0;
    std::vector<Cell> cells; ///< The problem's blocks come first.
    std::vector<Step> steps;
    std::vector<std::vector<int>> paths; ///< The cells of each connection; none for one drawn as tags.
};

Layers makeLayers(const Problem& problem);

/// Each cell's centre, by Graphviz's dot, which orders the rows to avoid crossings and straightens lines.
/// Not thread-safe.
std::vector<double> placeWithDot(const Layers& layers);

} // namespace fusescope::layout
