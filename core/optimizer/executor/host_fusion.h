#pragma once

#include "core/ir/program.h"

#include <torch/csrc/jit/ir/ir.h>

namespace fusescope::optimizer {

/// Runs a fusion group fused on the CPU: from its CUDA source where that can be compiled, and otherwise in
/// NNC's far slower evaluator, which shares the source's lowering. Not for two threads at once.
torch::jit::Operation fusedOnHost(torch::jit::Node& node, const ir::Group& group);

} // namespace fusescope::optimizer
