// PyTorch asks NVML how many GPUs there are, and who uses their memory when that runs out. On a machine with
// a real driver the answers must still be about the virtual GPU. The rest of NVML is not here.

#include <dlfcn.h>

#include <cstdint>

namespace {

constexpr int success = 0;
constexpr int notSupported = 3;

} // namespace

extern "C" {

int nvmlInit() {
    return success;
}
int nvmlInit_v2() {
    return success;
}
int nvmlShutdown() {
    return success;
}
int nvmlDeviceGetCount_v2(int* count) {
    reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, "cudaGetDeviceCount"))(count);
    return success;
}
int nvmlDeviceGetHandleByPciBusId_v2(const char*, void** device) {
    static int gpu;
    *device = &gpu;
    return success;
}
int nvmlDeviceGetComputeRunningProcesses(void*, std::uint32_t* count) {
    *count = 0;
    return success;
}
int nvmlDeviceGetNvLinkRemoteDeviceType() {
    return notSupported;
}
int nvmlDeviceGetNvLinkRemotePciInfo_v2() {
    return notSupported;
}
int nvmlSystemGetCudaDriverVersion_v2(int* version) {
    return reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, "cudaDriverGetVersion"))(version);
}

} // extern "C"
