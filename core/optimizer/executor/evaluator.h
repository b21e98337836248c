#pragma once

#include <torch/csrc/jit/ir/ir.h>

namespace fusescope::optimizer {

/// Runs a fusion group fused on the CPU, in NNC's evaluator, which shares the CUDA kernel's lowering.
torch::jit::Operation evaluatorFor(torch::jit::Node& group);

} // namespace fusescope::optimizer
