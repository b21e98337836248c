// The driver's entry points, through which kernels that were compiled at run time are loaded and launched.

#include "tests/standin/standin.h"

using namespace standin;

struct CUfunc_st {
    std::string name;
    Runner run;
};

namespace {

template <class T, class Value>
CUresult give(T* out, Value value) {
    *out = T(value);
    return CUDA_SUCCESS;
}

} // namespace

extern "C" {

CUresult cuInit(unsigned) {
    return deviceCount() ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}
// NVRTC asks for this table after cuInit, and crashes if the function is missing.
CUresult cuGetExportTable(const void**, const CUuuid*) {
    return CUDA_ERROR_NOT_SUPPORTED;
}
CUresult cuGetErrorString(CUresult, const char** out) {
    return give(out, "refused by the CUDA stand-in");
}
CUresult cuDeviceGet(CUdevice* out, int index) {
    return give(out, index);
}
CUresult cuDeviceGetAttribute(int* out, CUdevice_attribute which, CUdevice) {
    return give(out, attribute(which));
}
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
    TRACED;
    *flags = 0;
    return device < deviceCount() ? give(active, hasContext(device)) : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice device) {
    hasContext(device) = true;
    return give(out, &hasContext(device));
}
CUresult cuCtxGetCurrent(CUcontext* out) {
    TRACED;
    return give(out, hasContext(currentDevice()) ? &hasContext(currentDevice()) : nullptr);
}
CUresult cuCtxSetCurrent(CUcontext) {
    return CUDA_SUCCESS;
}
CUresult cuCtxGetLimit(size_t* out, CUlimit) {
    return give(out, 0);
}
CUresult cuCtxSetLimit(CUlimit, size_t) {
    return CUDA_SUCCESS;
}
CUresult cuPointerGetAttribute(void* out, CUpointer_attribute which, CUdeviceptr address) {
    const bool known =
        which == CU_POINTER_ATTRIBUTE_DEVICE_POINTER && deviceOf(reinterpret_cast<void*>(address)) >= 0;
    return known ? give(static_cast<CUdeviceptr*>(out), address) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuModuleLoadData(CUmodule* out, const void* image) {
    TRACED;
    return deviceCount() ? give(out, image) : CUDA_ERROR_NOT_INITIALIZED;
}
CUresult cuModuleLoad(CUmodule* out, const char* path) {
    TRACED;
    return give(out, path);
}
CUresult cuModuleUnload(CUmodule) {
    TRACED;
    return CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction* out, CUmodule, const char* name) {
    TRACED;
    return give(out, new CUfunc_st{name, compileForHost(name)});
}
CUresult cuFuncGetAttribute(int* out, CUfunction_attribute which, CUfunction) {
    return give(out, which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024
                     : which == CU_FUNC_ATTRIBUTE_NUM_REGS            ? 32
                                                                      : 0);
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) {
    return CUDA_SUCCESS;
}
CUresult cuFuncSetCacheConfig(CUfunction, CUfunc_cache) {
    return CUDA_SUCCESS;
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* out, CUfunction, int, size_t) {
    return give(out, 2);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                        unsigned blockY, unsigned blockZ, unsigned shared, CUstream stream, void** arguments,
                        void**) {
    TRACED;
    const dim3 grid(gridX, gridY, gridZ), block(blockX, blockY, blockZ);
    const auto effect = function->run ? function->run(grid, block, arguments) : nullptr;
    return launch(function->name.c_str(), grid, block, shared, stream, effect) ? CUDA_ERROR_INVALID_VALUE
                                                                               : CUDA_SUCCESS;
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* how, CUfunction function, void** arguments, void** extra) {
    TRACED;
    return cuLaunchKernel(function, how->gridDimX, how->gridDimY, how->gridDimZ, how->blockDimX,
                          how->blockDimY, how->blockDimZ, how->sharedMemBytes, how->hStream, arguments,
                          extra);
}

} // extern "C"
