#pragma once

#include "core/ir/graph.h"

#include <functional>

namespace fusescope::analysis {

/// The model as its author wrote it, with its calls inlined. Advice is about this graph, whichever plan
/// showed the trouble. It is empty in a run that has none.
class SavedGraph : public ir::Graph {
public:
    using Test = std::function<bool(Index)>;

    explicit SavedGraph(const ir::Program& program);

    /// What a node of any plan was made from: one node for a copy, many for a group or its guard.
    std::vector<Index> originsOf(ir::NodeId node) const;
    /// The first of those, or none.
    Index originOf(ir::NodeId node) const { return origins_[node]; }

    /// The node that makes an input, or none.
    Index input(Index index, std::size_t position) const;
    /// The text of an input that is a constant ("None" too); otherwise empty.
    std::string_view constantInput(Index index, std::size_t position) const;
    bool holdsTensors(const Definition& value) const;

    /// The closest wanted node that tensors flow from into one of the starts, or is one of them; or none. The
    /// search crosses branches and loops, and goes no further than a node that `ends` it.
    Index nearestBefore(std::vector<Index> starts, const Test& isWanted, const Test& ends = {}) const;
    /// The loops around a node, outermost first.
    std::vector<Index> loopsAround(Index index) const;

private:
    void addSources(const Definition& value, std::vector<Definition>& pending) const;

    std::vector<Index> origins_; ///< By NodeId.
};

} // namespace fusescope::analysis
