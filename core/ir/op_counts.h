#pragma once

#include "core/ir/program.h"

namespace fusescope::ir {

struct OpCount {
    std::string kind; ///< "^Name" for a Python function, as PyTorch prints it.
    std::vector<NodeId> unfused;
    int fused = 0;
};

/// The ops that make tensors in the top plan's last graph, without its fallbacks. The kind with the most
/// unfused comes first.
std::vector<OpCount> countOps(const Program& program);

} // namespace fusescope::ir
