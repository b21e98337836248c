// The virtual GPU as the tests of `--device cuda` need it: it passes for a real one, with made-up times and
// names of kernels, and can be made to fail. docs/gpu.md says what that can prove.

#include "virtual_gpu/driver/hardware.h"
#include "virtual_gpu/driver/process.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>

namespace fusescope::virtual_gpu {
namespace {

/// With the words by which real kernels are told apart.
const char* madeUpName(const char* function, bool mayUseTensorCores) {
    const std::string_view name = function;
    const auto has = [&](const char* word) { return name.find(word) != name.npos; };
    if (has("emm") || has("Matmul"))
        return mayUseTensorCores ? "standin_xmma_gemm_tensor16x8x16" : "standin_sgemm";
    if (has("BatchNormalization"))
        return has("Inference") ? "standin_cudnn_bn_fw_inf"
               : has("Forward") ? "standin_cudnn_bn_fw_tr"
                                : "standin_cudnn_bn_bw";
    return has("BackendExecute") ? "standin_cudnn_convolve" : interned("standin_" + std::string(name));
}

/// In exclusive mode only the process that holds this file's lock has the device.
bool winsTheDevice() {
    static const bool isAllowed = [] {
        const char* lock = std::getenv("STANDIN_EXCLUSIVE");
        return lock == nullptr ||
               flock(open(lock, O_CREAT | O_RDWR | O_CLOEXEC, 0600), LOCK_EX | LOCK_NB) == 0;
    }();
    return isAllowed;
}

} // namespace

const Hardware& hardware() {
    static const Hardware& standIn = *[] {
        if (!variable("FUSESCOPE_GPU").empty()) // A test compares its run with a preview.
            return new Hardware(chosenHardware());
        run::GpuModel model = run::gpuModels.front();
        model.capability = numberIn("STANDIN_SM", 90);
        model.memoryMebibytes = numberIn("STANDIN_MEBIBYTES", 4096);
        const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
        // Every report names the device that its times come from, so the name carries the warning.
        return new Hardware{.model = model,
                            .name = "CUDA stand-in (no GPU: times are made up)",
                            .devices =
                                visible != nullptr && *visible == '\0' ? 0 : numberIn("STANDIN_DEVICES", 1),
                            .workNs = 1000,
                            .nameOfLibraryCall = madeUpName,
                            .mayHaveContext = winsTheDevice};
    }();
    return standIn;
}

} // namespace fusescope::virtual_gpu
