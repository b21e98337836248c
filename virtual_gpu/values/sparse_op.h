#pragma once

#include "virtual_gpu/values/aliases.h"

#include <ATen/core/dispatch/Dispatcher.h>

namespace fusescope::virtual_gpu {

/// Runs an op on sparse tensors. Most only call dense ops. One that has kernels of its own, or that needs
/// cuSPARSE, is computed from copies on the CPU, since a sparse tensor's sizes depend on its values.
void runSparse(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::DeviceIndex device,
               Values& stack);

} // namespace fusescope::virtual_gpu
