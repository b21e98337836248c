#pragma once

#include "capture/local/torch_package.h"
#include "core/run/run.h"

#include <filesystem>

namespace fusescope::capture {

/// NVIDIA's nvdisasm: the one that FUSESCOPE_NVDISASM names, or else one from a package beside `torch`. Empty
/// if there is none.
std::filesystem::path findDisassembler(const TorchPackage& torch);

/// Whether the run has a matrix kernel of a library's whose name does not say if it uses tensor cores.
bool hasUnknownMatrixKernel(const run::Run& run);

/// Finds the run's longest library kernels in the modules that the GPU loaded, and notes their matrix
/// instructions.
void readLibraryInstructions(const std::filesystem::path& modules, const TorchPackage& torch, run::Run& run);

} // namespace fusescope::capture
