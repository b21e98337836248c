#pragma once

#include <torch/csrc/jit/api/module.h>

namespace fusescope::optimizer {

/// Replaces XNNPACK's ops in an inlined method of the module with PyTorch's own, on the unpacked weights.
/// XNNPACK hides its weights' sizes, and reads past an input that does not fit them instead of raising.
void unpackMobileOps(torch::jit::Graph& graph, const torch::jit::Module& module);

} // namespace fusescope::optimizer
