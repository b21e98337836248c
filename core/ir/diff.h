#pragma once

#include "core/ir/printer.h"

namespace fusescope::ir {

enum class Change : std::uint8_t { None, Added, Removed, Changed, Moved };

/// How one graph became another. A node is in one list at most; each is in its graph's program order.
/// Blocks' Param and Return nodes are listed when they change, but they only come and go with their owner.
struct Diff {
    std::vector<NodeId> added;
    std::vector<NodeId> removed;
    std::vector<NodeId> changed; ///< Another kind, attributes, inputs or outputs, in the same block.
    std::vector<NodeId> moved;   ///< Into another block, or past other nodes.

    bool empty() const { return added.empty() && removed.empty() && changed.empty() && moved.empty(); }
};

/// O(n log n) in the graphs' sizes. Graph 0 is empty.
Diff diff(const Program& program, GraphId before, GraphId after);

struct DiffLine {
    TextLine line;
    Change change = Change::None; ///< None, Added or Removed.
};

/// Both graphs' IR text merged, as in a unified diff with all its context.
std::vector<DiffLine> diffLines(const Graph& before, const Graph& after, PrintOptions options = {});

} // namespace fusescope::ir
