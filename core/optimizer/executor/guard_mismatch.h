#pragma once

#include "core/ir/tensor_type.h"
#include "core/run/trace.h"

#include <span>

namespace fusescope::optimizer {

/// Fills in which input of a failed guard differed, and how: the first to differ of device, dtype, shape,
/// strides and requires_grad. `layouts` has a dynamic guard's description of each input's strides, such as
/// "TENSOR_CONT"; it is empty for other guards.
void explainFailure(std::span<const std::string> expected, std::span<const std::string> actual,
                    std::span<const std::string> layouts, run::GuardOutcome& outcome);

} // namespace fusescope::optimizer
