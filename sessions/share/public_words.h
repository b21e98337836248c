#pragma once

#include <string_view>

/// What redaction keeps, because it belongs to PyTorch, CUDA or C++ and says nothing of a model.
namespace fusescope::sessions::public_words {

/// In types, constants and names: "Float", "strides", "self", "weight", "cuda:0".
bool isInGraphs(std::string_view word);
/// In kernels and their signatures: "float", "threadIdx", "aten_mul".
bool isInCode(std::string_view word);
/// "__torch__.torch.nn.modules.conv.Conv2d"
bool isClass(std::string_view path);
/// "aten::add", "MulBackward0"
bool isOp(std::string_view name);
/// "at::native::reduce_kernel", "ampere_sgemm_128x64_nn"
bool isLibraryKernel(std::string_view name);

} // namespace fusescope::sessions::public_words
