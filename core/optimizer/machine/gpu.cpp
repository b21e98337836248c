#include "core/optimizer/machine/gpu.h"

#include "core/profiler/cupti/collector.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <c10/cuda/CUDACachingAllocator.h>
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <dlfcn.h>
#include <filesystem>

// The CUDA runtime is the one that LibTorch loaded.
#define CUDART(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_DEFAULT, CUDART_NAME(function)))
#define CUDART_NAME(function) #function

namespace fusescope::optimizer {
namespace {

std::string cudaVersionText(int version) {
    return concat(version / 1000, '.', version % 1000 / 10);
}

/// Asking does not create a context, as selecting the device would.
bool hasContext(int index) {
    static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
    static const auto getState =
        reinterpret_cast<decltype(&cuDevicePrimaryCtxGetState)>(dlsym(driver, "cuDevicePrimaryCtxGetState"));
    unsigned flags = 0;
    int isActive = 0;
    return getState != nullptr && getState(index, &flags, &isActive) == CUDA_SUCCESS && isActive != 0;
}

} // namespace

std::string cudaVersion() {
    return cudaVersionText(CUDART_VERSION);
}

std::string driverVersion() {
    int version = 0;
    if (const auto get = CUDART(cudaDriverGetVersion))
        get(&version);
    return version == 0 ? "" : cudaVersionText(version);
}

std::string whyNoGpu() {
    const auto getCount = CUDART(cudaGetDeviceCount);
    if (getCount == nullptr)
        return "this PyTorch does not share its CUDA runtime";
    const std::string driver = driverVersion();
    if (driver.empty())
        return "no NVIDIA driver is installed (libcuda.so.1 was not found)";
    int count = 0;
    const cudaError_t status = getCount(&count);
    if (status == cudaErrorInsufficientDriver)
        return concat("the NVIDIA driver supports CUDA ", driver, ", and this PyTorch needs ", cudaVersion());
    return status == cudaSuccess ? "" : concat("CUDA says: ", CUDART(cudaGetErrorString)(status));
}

void useGpu(Machine& machine, int index) {
    int count = 0;
    CUDART(cudaGetDeviceCount)(&count);
    if (index >= count)
        throw UserError(concat("There is no cuda:", index, ": this machine has ", plural(count, "GPU"), '.'));
    for (int each = 0; each < count; ++each) {
        cudaDeviceProp properties{};
        CUDART(cudaGetDeviceProperties)(&properties, each);
        machine.gpus.push_back({each, properties.name, properties.major, properties.minor,
                                properties.multiProcessorCount, properties.maxThreadsPerMultiProcessor,
                                properties.regsPerMultiprocessor,
                                static_cast<int>(properties.sharedMemPerMultiprocessor),
                                static_cast<std::int64_t>(properties.totalGlobalMem)});
    }
    if (const cudaError_t status = CUDART(cudaSetDevice)(index); status != cudaSuccess)
        throw UserError(concat("cuda:", index, " cannot be used: ", CUDART(cudaGetErrorString)(status), '.',
                               status == cudaErrorDevicesUnavailable
                                   ? " It is in exclusive mode, and another process has it."
                                   : ""));
    const run::Gpu& gpu = machine.gpus[index];
    machine.device = run::Device::Cuda;
    machine.index = static_cast<std::int8_t>(index);
    machine.architecture = concat("sm_", gpu.computeMajor, gpu.computeMinor);
    machine.description["gpu"] = gpu.name;
}

void synchronize(const Machine& machine) {
    static const auto setDevice = CUDART(cudaSetDevice);
    static const auto wait = CUDART(cudaDeviceSynchronize);
    for (const run::Gpu& gpu : machine.gpus) {
        if (gpu.index != machine.index && !hasContext(gpu.index))
            continue;
        setDevice(gpu.index);
        const cudaError_t status = wait();
        setDevice(machine.index);
        if (status != cudaSuccess)
            throw std::runtime_error(concat("CUDA error: ", CUDART(cudaGetErrorString)(status)));
    }
}

std::int64_t availableGpuMemory() {
    std::size_t free = 0;
    std::size_t total = 0;
    CUDART(cudaMemGetInfo)(&free, &total);
    // The driver counts the blocks that PyTorch keeps for reuse as taken.
    std::int64_t cached = 0;
    if (c10::cuda::CUDACachingAllocator::get()->initialized()) {
        const auto held = c10::cuda::CUDACachingAllocator::getDeviceStats(c10::cuda::current_device());
        cached = held.reserved_bytes[0].current - held.allocated_bytes[0].current;
    }
    return static_cast<std::int64_t>(free) + cached;
}

std::string cuptiPath() try {
    Dl_info library{};
    return dladdr(reinterpret_cast<void*>(profiler::loadCupti().subscribe), &library) != 0
               ? std::filesystem::path(library.dli_fname).lexically_normal()
               : "";
} catch (const UserError&) {
    return {};
}

std::unique_ptr<profiler::GpuCollector> makeGpuCollector() {
    return profiler::makeCuptiCollector(profiler::loadCupti());
}

} // namespace fusescope::optimizer
