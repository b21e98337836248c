#include "core/optimizer/machine.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdlib>
#include <dlfcn.h>
#include <fstream>
#include <limits>
#include <sys/resource.h>

// The CUDA runtime is the one that LibTorch loaded, and a CPU-only LibTorch has none.
#define CUDART(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_DEFAULT, CUDART_NAME(function)))
#define CUDART_NAME(function) #function

namespace fusescope::optimizer {
namespace {

/// What follows the colon on the first line of a /proc file that starts with `key`.
std::string procField(const char* path, std::string_view key) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);)
        if (line.starts_with(key))
            return std::string(trim(std::string_view(line).substr(line.find(':') + 1)));
    return {};
}

std::int64_t numberIn(const char* path, std::int64_t otherwise) {
    std::int64_t number = 0;
    return std::ifstream(path) >> number ? number : otherwise;
}

std::string cudaVersionText(int version) {
    return concat(version / 1000, '.', version % 1000 / 10);
}

/// The newest CUDA that the driver supports; 0 without one.
int driverVersion() {
    int version = 0;
    if (const auto get = CUDART(cudaDriverGetVersion))
        get(&version);
    return version;
}

/// Empty if a GPU answers.
std::string whyNoGpu(int& count) {
    const auto getCount = CUDART(cudaGetDeviceCount);
    if (getCount == nullptr)
        return "this PyTorch was built without CUDA";
    const int driver = driverVersion();
    if (driver == 0)
        return "no NVIDIA driver is installed (libcuda.so.1 was not found)";
    const cudaError_t status = getCount(&count);
    if (status == cudaErrorInsufficientDriver)
        return concat("the NVIDIA driver supports CUDA ", cudaVersionText(driver),
                      ", and this PyTorch needs ", cudaVersionText(CUDART_VERSION));
    return status == cudaSuccess ? "" : concat("CUDA says: ", CUDART(cudaGetErrorString)(status));
}

void useGpu(Machine& machine, int index, int count) {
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
        throw UserError(concat("cuda:", index, " cannot be used: ", CUDART(cudaGetErrorString)(status), '.'));
    const profiler::Gpu& gpu = machine.gpus[index];
    machine.device = profiler::Device::Cuda;
    machine.index = static_cast<std::int8_t>(index);
    machine.architecture = concat("sm_", gpu.computeMajor, gpu.computeMinor);
    machine.description["gpu"] = gpu.name;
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

Machine chooseMachine(const std::string& device) {
    Machine machine;
    machine.description["cpu"] = procField("/proc/cpuinfo", "model name");
    if (CUDART(cudaGetDeviceCount) != nullptr)
        machine.description["cuda"] = cudaVersionText(CUDART_VERSION);
    if (device == "preview" || device == "cpu") {
        // Otherwise constant folding would put tensors on a GPU that happens to be there.
        setenv("CUDA_VISIBLE_DEVICES", "", 1);
        machine.device = device == "cpu" ? profiler::Device::Cpu : profiler::Device::Preview;
        return machine;
    }
    int count = 0;
    const std::string missing = whyNoGpu(count);
    if (const int driver = driverVersion(); driver != 0)
        machine.description["driver"] = concat("CUDA ", cudaVersionText(driver));
    if (missing.empty())
        useGpu(machine, device.starts_with("cuda:") ? std::stoi(device.substr(5)) : 0, count);
    else if (device != "auto")
        throw UserError(
            concat("--device ", device, " needs a GPU, but ", missing,
                   ". Use --device preview: it shows the GPU's plan, groups and CUDA source without one."));
    return machine;
}

void synchronize(const Machine& machine) {
    static const auto setDevice = CUDART(cudaSetDevice);
    static const auto wait = CUDART(cudaDeviceSynchronize);
    for (const profiler::Gpu& gpu : machine.gpus) {
        if (gpu.index != machine.index && !hasContext(gpu.index))
            continue;
        setDevice(gpu.index);
        const cudaError_t status = wait();
        setDevice(machine.index);
        if (status != cudaSuccess)
            throw std::runtime_error(concat("CUDA error: ", CUDART(cudaGetErrorString)(status)));
    }
}

std::int64_t availableHostMemory() {
    constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();
    const auto kilobytes = [](const std::string& field) {
        return std::strtoll(field.c_str(), nullptr, 10) * 1024;
    };
    const std::string system = procField("/proc/meminfo", "MemAvailable");
    std::int64_t bytes = std::min<std::int64_t>(system.empty() ? unlimited : kilobytes(system),
                                                numberIn("/sys/fs/cgroup/memory.max", unlimited));
    if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        bytes = std::min<std::int64_t>(bytes, static_cast<std::int64_t>(limit.rlim_cur) -
                                                  kilobytes(procField("/proc/self/status", "VmSize")));
    return bytes;
}

std::int64_t availableGpuMemory() {
    std::size_t free = 0;
    std::size_t total = 0;
    CUDART(cudaMemGetInfo)(&free, &total);
    return static_cast<std::int64_t>(free);
}

} // namespace fusescope::optimizer
