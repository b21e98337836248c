#pragma once

#include "core/inputs/scanner.h"

/// The tensors of a spec: `f32[2,4]:grad`, and the other ways in which people write a shape.
namespace fusescope::inputs {

/// The one modifier that a file can have too.
inline constexpr std::string_view hostModifier = ":cpu";

/// From "f32", "float32", "torch.float" and the like, in lower case.
std::optional<Dtype> dtypeNamed(std::string_view name);
const char* nameOf(Dtype dtype);

/// Accepts `x`, `×` or `*`.
bool acceptTimes(Scanner& scanner);
/// Reads `[2,4]`, `(2, 4,)`, `([2, 4])` or `2x4`.
std::vector<std::int64_t> readShape(Scanner& scanner);
/// Reads any number of `:grad`, `:0..10` and so on.
void readModifiers(Scanner& scanner, TensorSpec& tensor);

/// Whether it is a list or tuple of integers alone.
bool isShape(const Spec& spec);
/// The float tensor of that shape.
Spec tensorOfShape(const Scanner& scanner, const Spec& shape);

} // namespace fusescope::inputs
