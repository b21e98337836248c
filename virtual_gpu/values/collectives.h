#pragma once

#include "virtual_gpu/values/aliases.h"

#include <ATen/core/dispatch/Dispatcher.h>

namespace fusescope::virtual_gpu {

/// Runs one of c10d's ops on the virtual GPU. It is one library call, as under NCCL, and the process group's
/// backend for the CPU moves the values.
void runCollective(const c10::OperatorHandle& op, c10::DeviceIndex device, Values& stack);

} // namespace fusescope::virtual_gpu
