#pragma once

#include "core/ir/graph.h"
#include "core/ir/tensor_type.h"

#include <optional>
#include <string>
#include <string_view>

namespace fusescope::analysis {

/// What one run of a node must do, by its tensors' shapes. A multiplication and an addition are two
/// operations.
struct Arithmetic {
    double operations = 0;
    double bytes = 0;  ///< Each input read once, and each output written once.
    std::string dtype; ///< "f32"
};

/// It takes some elements from its first input, such as an embedding's rows, and reads no others.
bool looksUp(std::string_view kind);
/// It changes some elements of its first input in place, as in a KV cache, and touches no others.
bool updatesSome(std::string_view kind);
/// A matmul, a convolution or attention, forward or backward.
bool multipliesMatrices(std::string_view kind);
/// For such a node. Nothing where the graph lacks it, or a shape is unknown or symbolic.
std::optional<Arithmetic> matrixArithmetic(const ir::Graph& graph, ir::NodeId id,
                                           const ir::ValueTypes& types);
/// For an elementwise op or a reduction that runs by itself.
std::optional<Arithmetic> plainArithmetic(const ir::Graph& graph, ir::Graph::Index node,
                                          const ir::ValueTypes& types);
/// For a node that was read from a trace, or an op that the virtual GPU noted. Nothing where its arguments do
/// not tell.
std::optional<Arithmetic> tracedArithmetic(const ir::Node& node, const ir::Program& program);
/// One operation for each element that each of a group's ops goes through, and the products of one of
/// Inductor's templates, by their shapes in `shaped`. Its bytes are left to the caller.
std::optional<Arithmetic> groupArithmetic(const ir::Graph& graph, const ir::Graph& shaped,
                                          const ir::Group& group, const ir::ValueTypes& types);

} // namespace fusescope::analysis
