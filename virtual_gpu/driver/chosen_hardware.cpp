#include "core/run/library_call.h"
#include "virtual_gpu/driver/hardware.h"
#include "virtual_gpu/driver/process.h"

namespace fusescope::virtual_gpu {

Hardware chosenHardware() {
    const run::GpuModel* named = run::findGpuModel(variable("FUSESCOPE_GPU"));
    run::GpuModel model = named != nullptr ? *named : run::gpuModels.front();
    model.capability = numberIn("FUSESCOPE_GPU_CAPABILITY", model.capability);
    return {.model = model,
            .name = "Virtual " + std::string(model.title),
            // Each of torchrun's processes selects the device of its local rank.
            .devices = std::clamp(numberIn("LOCAL_WORLD_SIZE", 1), 1, mostDevices),
            .withheldMebibytes = numberIn("FUSESCOPE_GPU_WITHHELD", 0),
            .nameOfLibraryCall = [](const char* function, bool) {
                return interned(std::string(function).append(run::libraryCallSuffix));
            }};
}

} // namespace fusescope::virtual_gpu
