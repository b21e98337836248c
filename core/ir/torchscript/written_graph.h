#pragma once

#include "core/ir/torchscript/lines.h"

#include <cstddef>
#include <optional>
#include <vector>

/// One graph as its text spells it, before its nodes are known for those of another. It points into the text.
namespace fusescope::ir::text {

struct WrittenValue {
    std::string_view name; ///< Without the "%".
    std::string_view type;
    int number = 0; ///< Unique in the graph, its nested graphs included.
    bool operator==(const WrittenValue&) const = default;
};

struct WrittenNode {
    static constexpr int none = -1;

    int parent = none;
    int block = 0;
    int end = 0; ///< One past the last node nested in this one.
    std::string_view kind;
    std::vector<std::pair<std::string_view, std::string_view>> attributes;
    std::vector<WrittenValue> inputs;
    std::vector<WrittenValue> outputs;
    int blocks = 0;           ///< Of a branch or a loop.
    bool hasSubgraph = false; ///< It is the block after those.
    std::string_view scope;   ///< "__module.layer1/__module.layer1.conv"
    std::string_view place;   ///< "model.py:14:8"
    /// A hash of what no pass changes: the kind, scope and place, and what a constant or attribute read
    /// gives.
    std::size_t signature = 0;
    bool operator==(const WrittenNode&) const = default;
};

/// In program order, with each block's Param and Return, as in a Snapshot.
struct WrittenGraph {
    std::vector<WrittenNode> nodes;
    int values = 0;
    std::vector<std::string_view> lostSubgraphs; ///< "prim::TensorExprGroup_0", where no `with` follows.
    bool operator==(const WrittenGraph&) const = default;
};

/// Where "graph(" opens a graph in this line. Prose that mentions one does not count.
std::optional<std::size_t> graphStart(const Line& line);

/// Reads the graph that starts on the current line, with its `with` sections, and moves past them. On a
/// UserError it stops at the line at fault.
WrittenGraph readGraph(Lines& lines);

/// "%y : Tensor = aten::sin(%x)" and the like, without a full check.
bool looksLikeNode(std::string_view line);

/// Splits at the commas that are outside brackets and strings. Empty text has no items.
std::vector<std::string_view> splitList(std::string_view text);

} // namespace fusescope::ir::text
