#pragma once

#include "core/optimizer/machine/machine.h"
#include "core/profiler/gpu_collector.h"

#include <memory>

/// What capture asks of CUDA. For a CPU-only PyTorch, without_cuda.cpp answers.
namespace fusescope::optimizer {

/// PyTorch's, such as "13.0". Empty if it has none.
std::string cudaVersion();
/// The newest CUDA that the driver supports. Empty without a driver.
std::string driverVersion();
/// Empty if a GPU answers.
std::string whyNoGpu();

/// Selects that GPU, and describes all of them. Throws UserError.
void useGpu(Machine& machine, int index);
/// Waits for every GPU that the process has used.
void synchronize(const Machine& machine);
/// Bytes that could be allocated now on the current GPU.
std::int64_t availableGpuMemory();

/// The file of the CUPTI that LibTorch has loaded, or nothing.
std::string cuptiPath();
/// Throws UserError.
std::unique_ptr<profiler::GpuCollector> makeGpuCollector();

} // namespace fusescope::optimizer
