#pragma once

#include "core/ir/program.h"

#include <span>

namespace fusescope::ir {

/// An indexed view of one snapshot, built in linear time. The program must outlive it.
///
/// Nodes are addressed by Index, their place in program order, so a node's blocks hold exactly the nodes
/// from `index + 1` up to `endOf(index)`.
class Graph {
public:
    using Index = int;
    static constexpr Index none = -1; ///< As a parent, the top level.

    /// Which output of which node an input reads.
    struct Definition {
        Index node = none;
        int output = 0;
    };

    /// Graph 0 gives an empty graph.
    Graph(const Program& program, GraphId graph);
    /// Of versions that are no one row of Program::graphs. Its id is 0.
    Graph(const Program& program, const Snapshot& versions, GraphId id = 0);

    const Program& program() const { return *program_; }
    GraphId id() const { return id_; }
    Index size() const { return static_cast<Index>(nodes_.size()); }
    const Node& operator[](Index index) const { return *nodes_[index]; }
    /// Every node, nested ones too, in program order.
    const std::vector<const Node*>& nodes() const { return nodes_; }

    Index indexOf(NodeId node) const;
    bool contains(NodeId node) const { return indexOf(node) != none; }
    /// Null when the node is not in this graph.
    const Node* find(NodeId node) const;

    Index parentOf(Index index) const { return parents_[index]; }
    /// One past the last node nested in this one.
    Index endOf(Index index) const { return index == none ? size() : ends_[index]; }
    /// The nodes directly in one block, with its Param and Return.
    std::vector<Index> children(Index parent = none, int block = 0) const;

    /// One entry for each of the node's inputs. Inside a nested graph they lead to its Param.
    std::span<const Definition> definitions(Index index) const;
    /// The nodes that read any of this node's outputs, in program order, each once.
    std::span<const Index> users(Index index) const;

private:
    void indexNesting();
    void indexDefinitions();
    void indexUsers();

    const Program* program_;
    GraphId id_;
    std::vector<const Node*> nodes_;
    std::vector<Index> indices_; ///< By NodeId.
    std::vector<Index> parents_;
    std::vector<Index> ends_;
    std::vector<Definition> definitions_;
    std::vector<int> definitionStarts_;
    std::vector<Index> users_;
    std::vector<int> userStarts_;
};

/// An attribute of a node in a captured CUDA graph: the pieces of work in one run of it, if more than one.
inline constexpr std::string_view launchesInRun = "launches";

/// An attribute's value, without the quotes of a string. Empty when the node has no such attribute.
std::string_view attribute(const Node& node, std::string_view name);

} // namespace fusescope::ir
