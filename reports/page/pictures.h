#pragma once

#include "core/ir/lineage.h"

#include <functional>
#include <map>
#include <optional>

namespace fusescope::reports::page {

/// A graph as the window draws it in its light theme, and what can be clicked in it.
struct Picture {
    struct Box {
        int x = 0;
        int y = 0;
        int width = 0;
        int height = 0;      ///< Of an open container, its header's.
        ir::NodeId node = 0; ///< 0 for a module or a section.
        std::string title;
        std::string summary;
    };
    std::string svg;
    std::vector<Box> boxes; ///< In program order.
    /// Which of the boxes draws or hides a node of the graph; -1 for none.
    std::function<int(ir::NodeId)> boxOf;
    /// For each colour in the SVG, the dark theme's.
    std::map<std::string, std::string> darkColors;
};

struct PictureRequest {
    ir::GraphId graph = 0;
    ir::GraphId lookOf = 0;             ///< It starts as the window would show this graph.
    std::span<const ir::NodeId> reveal; ///< The way to these is opened, the first ones first.
    bool everyModule = false;           ///< Opens all modules, branches, loops and groups instead.
    ir::NodeId failed = 0;
    bool stopped = false; ///< The run was stopped at `failed`, and did not fail.
};

/// False in a build without Graphviz.
bool canDraw();
/// Nothing where it cannot draw, or the picture would have too many boxes.
std::optional<Picture> drawPicture(const ir::Program& program, const ir::Lineage& lineage,
                                   const PictureRequest& request);

} // namespace fusescope::reports::page
