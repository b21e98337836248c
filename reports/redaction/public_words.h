#pragma once

#include <string_view>

/// What redaction keeps, because it belongs to PyTorch, CUDA or C++ and says nothing of a model.
namespace fusescope::reports::public_words {

/// Whether each word in the name is one that PyTorch's or NVIDIA's own names use. Words end at anything but a
/// letter and before a capital, and a number of four digits or more is a word too.
bool hasOnlyLibraryWords(std::string_view name);
/// In types, constants and names: "Float", "strides", "self", "weight", "cuda:0".
bool isInGraphs(std::string_view word);
/// In kernels and their signatures: "float", "threadIdx", "aten_mul".
bool isInCode(std::string_view word);
/// "__torch__.torch.nn.modules.conv.Conv2d"
bool isClass(std::string_view path);
/// "aten::add", "MulBackward0"
bool isOp(std::string_view name);
/// The name of an op's argument, of a pass or of one of Inductor's kernels.
bool isCompilersName(std::string_view name);
/// "at::native::", "ampere_": whether the name starts as a library's kernels do. Anyone's can, so its other
/// words must still be judged.
bool startsAsLibraryKernel(std::string_view name);

} // namespace fusescope::reports::public_words
