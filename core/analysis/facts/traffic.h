#pragma once

#include "core/ir/graph.h"
#include "core/ir/tensor_type.h"
#include "core/run/trace.h"

namespace fusescope::analysis {

/// The bytes that one run of a fusion group reads and writes, counted from its tensors' shapes.
struct Traffic {
    std::int64_t fusedBytes = 0;   ///< The group's inputs and outputs.
    std::int64_t unfusedBytes = 0; ///< Every member's inputs and outputs; views move nothing.
};

/// `graph` is the last of the group's plan. Nothing where a shape is unknown or varies, as in a dynamic
/// group.
std::optional<Traffic> groupTraffic(const ir::Graph& graph, const ir::ValueTypes& types, ir::GroupId group);
std::optional<Traffic> groupTraffic(const ir::Program& program, const ir::ValueTypes& types,
                                    ir::GroupId group);

} // namespace fusescope::analysis
