// The driver's own entry points: kernels that were compiled at run time, and expandable segments.

#include "virtual_gpu/driver/cupti.h"
#include "virtual_gpu/driver/hardware.h"
#include "virtual_gpu/driver/memory.h"
#include "virtual_gpu/driver/nnc_kernels.h"
#include "virtual_gpu/driver/process.h"
#include "virtual_gpu/driver/properties.h"

#include <cuda.h>

using namespace fusescope::virtual_gpu;

struct CUmod_st {
    std::string source; ///< Empty for machine code.
};

struct CUfunc_st {
    const char* name;
    NncKernel onHost;
};

namespace {

template <class T, class Value>
CUresult answer(T* out, Value value) {
    *out = T(value);
    return CUDA_SUCCESS;
}

void* pointerTo(CUdeviceptr address) {
    return reinterpret_cast<void*>(address);
}

struct PhysicalMemory {
    int device;
    std::size_t bytes;
};

} // namespace

// NCCL would look for real GPUs, and for other machines. Preview puts another backend in its place, and these
// stop a program that goes round that.
constexpr int ncclInvalidUsage = 5;
ENTRY(ncclGetUniqueId) {
    return ncclInvalidUsage;
}
ENTRY(ncclCommInitAll) {
    return ncclInvalidUsage;
}
ENTRY(ncclCommInitRank) {
    return ncclInvalidUsage;
}
ENTRY(ncclCommInitRankConfig) {
    return ncclInvalidUsage;
}

// PyTorch 2.7 insists on finding these, which only sharing memory between processes and GPUs calls.
#define UNSUPPORTED(name)                                                                                    \
    ENTRY(name) {                                                                                            \
        return CUDA_ERROR_NOT_SUPPORTED;                                                                     \
    }
UNSUPPORTED(cuMemExportToShareableHandle)
UNSUPPORTED(cuMemImportFromShareableHandle)
UNSUPPORTED(cuMemsetD32Async)
UNSUPPORTED(cuMulticastAddDevice)
UNSUPPORTED(cuMulticastBindMem)
UNSUPPORTED(cuMulticastCreate)
#undef cuStreamWriteValue32 // The header would add _v2.
UNSUPPORTED(cuStreamWriteValue32)

extern "C" {

CUresult cuInit(unsigned) {
    return hardware().devices > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}
// NVRTC asks for this table after cuInit, and crashes if the function is missing.
CUresult cuGetExportTable(const void**, const CUuuid*) {
    return CUDA_ERROR_NOT_SUPPORTED;
}
CUresult cuGetErrorString(CUresult, const char** out) {
    const cudaError_t error = cudaPeekAtLastError();
    return answer(out, error != cudaSuccess ? cudaGetErrorString(error) : "refused by the virtual GPU");
}
CUresult cuDeviceGetCount(int* out) {
    return answer(out, hardware().devices);
}
CUresult cuDeviceGet(CUdevice* out, int index) {
    return answer(out, index);
}
CUresult cuDeviceGetAttribute(int* out, CUdevice_attribute which, CUdevice device) {
    return answer(out, attribute(which, device));
}
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
    TRACED;
    *flags = 0;
    return device < hardware().devices ? answer(active, hasContext(device)) : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice device) {
    hasContext(device) = true;
    return answer(out, &hasContext(device));
}
CUresult cuCtxGetCurrent(CUcontext* out) {
    TRACED;
    return answer(out, hasContext(currentDevice()) ? &hasContext(currentDevice()) : nullptr);
}
CUresult cuCtxSetCurrent(CUcontext) {
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* out, const void* image) {
    TRACED;
    return hardware().devices > 0 ? answer(out, new CUmod_st{sourceIn(image)}) : CUDA_ERROR_NOT_INITIALIZED;
}
CUresult cuModuleLoad(CUmodule* out, const char*) {
    TRACED;
    return answer(out, new CUmod_st);
}
CUresult cuModuleUnload(CUmodule module) {
    delete module;
    return CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction* out, CUmodule module, const char* name) {
    TRACED;
    return answer(out, new CUfunc_st{interned(name), NncKernel(name, module->source)});
}
CUresult cuFuncGetAttribute(int* out, CUfunction_attribute which, CUfunction) {
    return answer(out, which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) {
    return CUDA_SUCCESS;
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* out, CUfunction, int threads, size_t shared) {
    return answer(out, blocksOnMultiprocessor(threads, shared));
}
CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                        unsigned blockY, unsigned blockZ, unsigned shared, CUstream stream, void** arguments,
                        void**) {
    TRACED;
    const dim3 grid(gridX, gridY, gridZ), block(blockX, blockY, blockZ);
    const cudaError_t status = launch(stream, {.name = function->name,
                                               .grid = grid,
                                               .block = block,
                                               .bytes = shared,
                                               .effect = function->onHost.bound(grid, block, arguments)});
    return status == cudaSuccess ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* how, CUfunction function, void** arguments, void** extra) {
    TRACED;
    return cuLaunchKernel(function, how->gridDimX, how->gridDimY, how->gridDimZ, how->blockDimX,
                          how->blockDimY, how->blockDimZ, how->sharedMemBytes, how->hStream, arguments,
                          extra);
}
// CUTLASS describes its operands to Hopper's copy engine, in bytes that only its kernels read.
CUresult cuTensorMapEncodeTiled(CUtensorMap*, CUtensorMapDataType, cuuint32_t, void*, const cuuint64_t*,
                                const cuuint64_t*, const cuuint32_t*, const cuuint32_t*,
                                CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill) {
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t* out, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
    return answer(out, 2 << 20);
}
CUresult cuMemAddressReserve(CUdeviceptr* out, size_t bytes, size_t, CUdeviceptr, unsigned long long) {
    hasContext(currentDevice()) = true;
    void* const address = reserveAddresses(currentDevice(), bytes);
    return address != nullptr ? answer(out, address) : CUDA_ERROR_OUT_OF_MEMORY;
}
CUresult cuMemAddressFree(CUdeviceptr address, size_t) {
    freeAddresses(pointerTo(address));
    return CUDA_SUCCESS;
}
CUresult cuMemCreate(CUmemGenericAllocationHandle* out, size_t bytes, const CUmemAllocationProp* properties,
                     unsigned long long) {
    const int device = properties->location.id;
    return takeCapacity(device, bytes) ? answer(out, new PhysicalMemory{device, bytes})
                                       : CUDA_ERROR_OUT_OF_MEMORY;
}
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    const auto* physical = reinterpret_cast<PhysicalMemory*>(handle);
    returnCapacity(physical->device, physical->bytes);
    delete physical;
    return CUDA_SUCCESS;
}
CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t, CUmemGenericAllocationHandle,
                  unsigned long long) {
    return mapContents(pointerTo(address), bytes) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
    unmapContents(pointerTo(address), bytes);
    return CUDA_SUCCESS;
}
CUresult cuMemSetAccess(CUdeviceptr, size_t, const CUmemAccessDesc*, size_t) {
    return CUDA_SUCCESS;
}

} // extern "C"
