#pragma once

#include "core/ir/torchscript/written_graph.h"

/// The text gives a node no lasting name, so these go by what it says of each.
namespace fusescope::ir::text {

inline constexpr int none = WrittenNode::none;

/// A whole graph, or what is nested in one of its nodes.
struct Region {
    const WrittenGraph* graph = nullptr;
    int owner = WrittenNode::none;

    int begin() const { return owner + 1; }
    int end() const {
        return !graph                       ? 0
               : owner == WrittenNode::none ? static_cast<int>(graph->nodes.size())
                                            : (*this)[owner].end;
    }
    const WrittenNode& operator[](int index) const { return graph->nodes[index]; }
};

/// Where a node of a later graph came from.
struct Match {
    int node = WrittenNode::none;
    bool isCopy = false; ///< It is not that node, but one made from it.
};

/// One for each node of `after`. Params and Returns are known by their place instead, and get none.
std::vector<Match> matchNodes(Region before, const WrittenGraph& after);

/// For each node in a guard's fallback, the node on the fast path that it copies. For any other, none.
std::vector<int> fallbackOriginals(const WrittenGraph& graph);

/// What a graph computes, whatever the passes have done to it.
class Fingerprint {
public:
    Fingerprint() = default;
    explicit Fingerprint(Region region);

    /// From 0 to 1: the share of their ops that both have.
    double likeness(const Fingerprint& other) const;
    /// A hash of its inputs' names.
    std::size_t parameters() const { return parameters_; }

private:
    std::vector<std::size_t> ops_; ///< Signatures, sorted, each once.
    std::size_t parameters_ = 0;
};

/// "x.12" gives "x", and "12" nothing. PyTorch changes the numbers at will.
std::string_view baseName(std::string_view name);

} // namespace fusescope::ir::text
