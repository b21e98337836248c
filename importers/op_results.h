#pragma once

#include "importers/op_arguments.h"

/// A trace has what an op was given, and not what it made.
namespace fusescope::importers {

/// Its first result. It has no sizes where PyTorch's rule for that op is not known here.
ir::TensorType resultOf(std::string_view op, const OpArguments& arguments);
/// Its tensors, and whichever other arguments decide how much it computes.
std::vector<ir::Attribute> attributesOf(std::string_view op, const OpArguments& arguments);

} // namespace fusescope::importers
