#pragma once

#include "core/inputs/spec.h"

#include <ATen/core/Generator.h>
#include <ATen/core/ivalue.h>

/// Tensors on the host, from specs and files. Everything here throws std::runtime_error.
namespace fusescope::optimizer {

/// As a double, which a shape of any size cannot overflow.
double bytesOf(const inputs::TensorSpec& spec);

at::Tensor makeTensor(const inputs::TensorSpec& spec, const at::Generator& generator);

/// A `.npy` array, or what `torch.save` wrote, told apart by content.
c10::IValue loadValue(const std::string& path);

/// bfloat16, which NumPy lacks, is written as float32.
void saveNpy(const at::Tensor& tensor, const std::string& path);

/// The spec of tensors with this one's dtype, shape and layout; its data is not read.
inputs::TensorSpec specOf(const at::Tensor& tensor);

} // namespace fusescope::optimizer
