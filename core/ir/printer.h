#pragma once

#include "core/ir/graph.h"

/// IR text, as PyTorch's `print(graph)` writes it.
namespace fusescope::ir {

struct TextLine {
    std::string text;
    NodeId node = 0; ///< A block's header belongs to its owner, and a `with` line to its group.
};

struct PrintOptions {
    bool sources = true; ///< End each node's line with "# model.py:14".
};

std::vector<TextLine> printLines(const Graph& graph, PrintOptions options = {});
/// The same lines, each ended by a newline.
std::string printGraph(const Graph& graph, PrintOptions options = {});
/// One node without its blocks: "%y : Tensor = aten::sin(%x)".
std::string printNode(const Program& program, const Node& node);

} // namespace fusescope::ir
