#pragma once

#include "core/ir/graph.h"

namespace fusescope::layout {

using NodeIndex = ir::Graph::Index;
inline constexpr NodeIndex none = ir::Graph::none;

enum class Visibility : std::uint8_t {
    Shown,
    Ambient,     ///< Constants, weights and arithmetic on sizes. Hidden, and no edge leads from them.
    Transparent, ///< Packs or unpacks values. Hidden, and edges pass through it.
};

/// What to make of each node, by index. Blocks' Param and Return nodes count as shown.
std::vector<Visibility> classifyPlumbing(const ir::Graph& graph);

/// Whether any output is a tensor, or may hold one.
bool givesTensor(const ir::Program& program, const ir::Node& node);
/// Whether it is an output of a Param that counts as ambient: the model itself, or a loop's counter.
bool isAmbientParam(const ir::Graph& graph, ir::Graph::Definition value);

} // namespace fusescope::layout
