#include "core/optimizer/machine/machine.h"

#include "core/optimizer/machine/gpu.h"
#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/text.h"

#include <cstdlib>
#include <fstream>
#include <limits>
#include <sys/resource.h>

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

} // namespace

Machine chooseMachine(const std::string& device) {
    Machine machine;
    machine.description["cpu"] = procField("/proc/cpuinfo", "model name");
    if (const std::string version = cudaVersion(); !version.empty())
        machine.description["cuda"] = version;
    if (!environmentVariable("FUSESCOPE_GPU").empty()) {
        useGpu(machine, 0);
        machine.isVirtual = true;
        return machine;
    }
    if (device == "preview" || device == "cpu") {
        // Otherwise constant folding would put tensors on a GPU that happens to be there.
        setenv("CUDA_VISIBLE_DEVICES", "", 1);
        machine.device = device == "cpu" ? run::Device::Cpu : run::Device::Preview;
        return machine;
    }
    const std::string missing = whyNoGpu();
    if (const std::string driver = driverVersion(); !driver.empty())
        machine.description["driver"] = "CUDA " + driver;
    if (missing.empty())
        useGpu(machine, device.starts_with("cuda:") ? std::stoi(device.substr(5)) : 0);
    else if (device != "auto")
        throw UserError(concat("--device ", device, " needs a GPU, but ", missing,
                               ". Use --device preview: it shows the GPU's plan without one."));
    return machine;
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

} // namespace fusescope::optimizer
