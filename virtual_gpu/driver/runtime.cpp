// The CUDA runtime's entry points for kernels, devices and memory. Those that are not defined anywhere in
// the driver stay with the real runtime, which finds no driver and fails.

#include "virtual_gpu/driver/cupti.h"
#include "virtual_gpu/driver/hardware.h"
#include "virtual_gpu/driver/memory.h"
#include "virtual_gpu/driver/process.h"
#include "virtual_gpu/driver/properties.h"

#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <unordered_map>

using namespace fusescope::virtual_gpu;

namespace {

/// From a kernel's host stub to its mangled name. LibTorch's static constructors fill it.
std::unordered_map<const void*, const char*>& kernelNames() {
    static auto& names = *new std::unordered_map<const void*, const char*>;
    return names;
}

cudaError_t launchStub(const char* api, const void* stub, dim3 grid, dim3 block, size_t shared,
                       cudaStream_t stream) {
    const ApiCall call(api);
    std::unique_lock lock(driverLock());
    const char* name = kernelNames()[stub];
    lock.unlock();
    return noted(name != nullptr
                     ? launch(stream, {.name = name, .grid = grid, .block = block, .bytes = shared})
                     : cudaErrorInvalidDeviceFunction);
}

struct Configuration {
    dim3 grid, block;
    size_t shared = 0;
    cudaStream_t stream = nullptr;
};
thread_local std::array<Configuration, 4> pushed;
thread_local int pushes = 0;

} // namespace

/// c10 asks for dozens of the driver's functions at once and insists on all of them, though it calls few.
ENTRY(cudaGetDriverEntryPoint, const char* name, void** out, unsigned long long, int* found) {
    static const auto unsupported = +[] { return CUDA_ERROR_NOT_SUPPORTED; };
    void* const own = dlsym(RTLD_DEFAULT, name);
    *out = own != nullptr ? own : reinterpret_cast<void*>(unsupported);
    return give(found, cudaDriverEntryPointSuccess);
}
ENTRY(cudaGetDriverEntryPointByVersion, const char* name, void** out, unsigned, unsigned long long flags,
      int* found) {
    return entry_cudaGetDriverEntryPoint(name, out, flags, found);
}

extern "C" {

// What nvcc's generated host code calls.
void** __cudaRegisterFatBinary(void*) {
    static void* handle;
    return &handle;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int) {}
char __cudaInitModule(void**) {
    return 1;
}
void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, int, void*, void*, void*,
                            void*, int*) {
    const std::lock_guard lock(driverLock());
    kernelNames()[stub] = name;
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    pushed.at(pushes++) = {grid, block, shared, stream};
    return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
    const Configuration& top = pushed.at(--pushes);
    *grid = top.grid, *block = top.block, *shared = top.shared, *stream = top.stream;
    return cudaSuccess;
}
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
    return give(kernel, stub);
}
cudaError_t __cudaLaunchKernel(cudaKernel_t stub, dim3 grid, dim3 block, void**, size_t shared,
                               cudaStream_t stream) {
    return launchStub("cudaLaunchKernel", stub, grid, block, shared, stream);
}
cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void**, size_t shared,
                             cudaStream_t stream) {
    return launchStub(__func__, stub, grid, block, shared, stream);
}
cudaError_t cudaLaunchCooperativeKernel(const void* stub, dim3 grid, dim3 block, void**, size_t shared,
                                        cudaStream_t stream) {
    return launchStub(__func__, stub, grid, block, shared, stream);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* stub, void**) {
    return launchStub(__func__, stub, how->gridDim, how->blockDim, how->dynamicSmemBytes, how->stream);
}
cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) {
    return cudaSuccess;
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* out, const void*) {
    *out = {};
    out->maxThreadsPerBlock = 1024;
    out->numRegs = 32; // Few enough for any block, since the true number is in machine code that is not read.
    out->ptxVersion = out->binaryVersion = hardware().model.capability;
    return cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* out, const void*, int threads, size_t shared) {
    return give(out, blocksOnMultiprocessor(threads, shared));
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* out, const void*, int threads,
                                                                   size_t shared, unsigned) {
    return give(out, blocksOnMultiprocessor(threads, shared));
}

// Devices.
cudaError_t cudaDriverGetVersion(int* out) {
    return REAL("libcudart", cudaRuntimeGetVersion)(out);
}
cudaError_t cudaGetDeviceCount(int* out) {
    *out = hardware().devices;
    return *out > 0 ? cudaSuccess : noted(cudaErrorNoDevice);
}
cudaError_t cudaGetDevice(int* out) {
    TRACED;
    return hardware().devices > 0 ? give(out, currentDevice()) : noted(cudaErrorNoDevice);
}
cudaError_t cudaSetDevice(int device) {
    TRACED;
    if (device < 0 || device >= hardware().devices)
        return noted(hardware().devices > 0 ? cudaErrorInvalidDevice : cudaErrorNoDevice);
    if (!hardware().mayHaveContext())
        return noted(cudaErrorDevicesUnavailable);
    hasContext(currentDevice() = device) = true;
    return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* out, cudaDeviceAttr which, int device) {
    return give(out, attribute(which, device));
}
cudaError_t cudaDeviceGetPCIBusId(char* out, int length, int device) {
    std::snprintf(out, length, "0000:%02x:00.0", attribute(cudaDevAttrPciBusId, device));
    return cudaSuccess;
}
cudaError_t cudaDeviceCanAccessPeer(int* out, int, int) {
    return give(out, 0);
}
cudaError_t cudaDeviceSynchronize() {
    TRACED;
    return waitFor(nullptr);
}
cudaError_t cudaProfilerStart() {
    return cudaSuccess;
}
cudaError_t cudaProfilerStop() {
    return cudaSuccess;
}

// Memory.
cudaError_t cudaMalloc(void** out, size_t bytes) {
    TRACED;
    hasContext(currentDevice()) = true;
    *out = allocate(currentDevice(), bytes);
    return *out != nullptr ? cudaSuccess : noted(cudaErrorMemoryAllocation);
}
cudaError_t cudaFree(void* address) {
    TRACED;
    hasContext(currentDevice()) = true; // Programs free nothing in order to make a context.
    release(address);
    return cudaSuccess;
}
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    TRACED;
    *free = freeBytes(currentDevice());
    return give(total, capacityBytes());
}
cudaError_t cudaHostRegister(void* address, size_t bytes, unsigned) {
    pin(address, bytes);
    return cudaSuccess;
}
cudaError_t cudaHostUnregister(void* address) {
    unpin(address);
    return cudaSuccess;
}
cudaError_t cudaHostAlloc(void** out, size_t bytes, unsigned flags) {
    TRACED;
    *out = valloc(bytes);
    return *out != nullptr ? cudaHostRegister(*out, bytes, flags) : noted(cudaErrorMemoryAllocation);
}
cudaError_t cudaMallocHost(void** out, size_t bytes) {
    return cudaHostAlloc(out, bytes, 0);
}
cudaError_t cudaHostGetDevicePointer(void** out, void* address, unsigned) {
    *out = address;
    return cudaSuccess;
}
cudaError_t cudaFreeHost(void* address) {
    TRACED;
    unpin(address);
    std::free(address);
    return cudaSuccess;
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* out, const void* address) {
    // CUDA 13 pads the structure, so only the fields that CUDA 12 has too are written.
    out->device = deviceOf(address);
    out->type = out->device >= 0    ? cudaMemoryTypeDevice
                : isPinned(address) ? cudaMemoryTypeHost
                                    : cudaMemoryTypeUnregistered;
    out->devicePointer = out->type == cudaMemoryTypeUnregistered ? nullptr : const_cast<void*>(address);
    out->hostPointer = out->type == cudaMemoryTypeDevice ? nullptr : const_cast<void*>(address);
    return cudaSuccess;
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind direction) {
    TRACED;
    copy(to, from, bytes, direction, nullptr);
    return waitFor(nullptr);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind direction,
                            cudaStream_t stream) {
    TRACED;
    return copy(to, from, bytes, direction, stream);
}
cudaError_t cudaMemcpyPeerAsync(void* to, int, const void* from, int, size_t bytes, cudaStream_t stream) {
    TRACED;
    return copy(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}
cudaError_t cudaMemset(void* to, int value, size_t bytes) {
    TRACED;
    return fill(to, value, bytes, nullptr);
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
    TRACED;
    return fill(to, value, bytes, stream);
}

} // extern "C"
