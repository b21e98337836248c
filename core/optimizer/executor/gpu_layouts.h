#pragma once

#include <torch/csrc/jit/ir/ir.h>

/// A few ops lay out their result differently on a GPU. Guards and kernels are specialized on strides, so
/// preview gives such a result the GPU's. The tests hold these rules to PyTorch's own CUDA backend.
namespace fusescope::optimizer {

bool hasOtherLayoutOnGpu(const torch::jit::Node& node);

/// Changes the strides of the result of such a node, and neither its values nor its place in autograd's
/// graph. Returns false if they depend on which GPU it is.
bool takeGpuLayout(c10::Symbol kind, c10::ArrayRef<c10::IValue> inputs, const at::Tensor& result);

} // namespace fusescope::optimizer
