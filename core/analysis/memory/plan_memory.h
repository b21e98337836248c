#pragma once

#include "core/ir/program.h"

namespace fusescope::analysis {

/// What one compiled plan saves for backward, computes again there, and allocates.
struct PlanMemory {
    struct Tensors {
        std::vector<const ir::PlanTensor*> rows; ///< The largest first.
        std::int64_t bytes = 0;
    };

    PlanMemory(const ir::Program& program, ir::PlanId plan);

    bool empty() const { return saved.rows.empty() && allocated.rows.empty(); }
    /// "Saves 3 tensors for backward (16.0 MiB) and recomputes 2 (8.00 MiB). Allocates ..."
    std::string inWords() const;

    Tensors saved;
    Tensors recomputed;
    Tensors allocated;
    Tensors reused; ///< Buffers that take over the memory of an earlier one.
};

/// "aten::mm at model.py:14", with as much as is known.
std::string originOf(const ir::Program& program, const ir::PlanTensor& tensor);

} // namespace fusescope::analysis
