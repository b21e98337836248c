#pragma once

#include "core/run/gpu_models.h"

#include <string>

namespace fusescope::virtual_gpu {

inline constexpr int mostDevices = 8;

/// What the driver stands for. The tests link a definition of their own, which can also inject faults.
struct Hardware {
    run::GpuModel model;
    std::string name;
    int devices = 1;
    int withheldMebibytes = 0; ///< Of each device, as a real one loses some to its context.
    /// The length of every kernel and copy. Preview measures nothing, so there it is 0.
    std::uint64_t workNs = 0;
    /// The name that a library's kernel is shown under.
    const char* (*nameOfLibraryCall)(const char* function, bool mayUseTensorCores) = nullptr;
    bool (*mayHaveContext)() = [] { return true; };
};

const Hardware& hardware();

/// Preview's, by the variables that capture/local/virtual_gpu.cpp sets.
Hardware chosenHardware();

} // namespace fusescope::virtual_gpu
