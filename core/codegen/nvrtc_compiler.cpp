#include "core/codegen/nvrtc_compiler.h"

#include "core/ir/torchscript/kernel_faults.h"
#include "core/support/child_process.h"
#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"

#include <cuda.h>
#include <nvrtc.h>

#include <algorithm>
#include <charconv>
#include <dlfcn.h>
#include <fstream>
#include <future>
#include <thread>
#include <utility>

namespace fusescope::codegen {
namespace {

constexpr std::chrono::seconds longestBuild(20);

std::string libraryName() {
    return concat("libnvrtc.so.", CUDA_VERSION / 1000);
}

void* library() {
    static void* const handle = dlopen(libraryName().c_str(), RTLD_LAZY);
    return handle;
}

#define NVRTC(function) reinterpret_cast<decltype(&(function))>(dlsym(library(), #function))

std::string readText(nvrtcProgram program, decltype(&nvrtcGetPTXSize) getSize, decltype(&nvrtcGetPTX) get,
                     bool endsWithZero = true) {
    std::size_t size = 0;
    if (getSize(program, &size) != NVRTC_SUCCESS || size == 0)
        return {};
    std::string text(size, '\0');
    get(program, text.data());
    text.resize(size - (endsWithZero ? 1 : 0));
    return text;
}

/// 14 from "Used 14 registers", given " registers".
int numberBefore(std::string_view log, std::string_view words) {
    const auto end = log.find(words);
    if (end == std::string_view::npos || end == 0)
        return 0;
    int number = 0;
    std::from_chars(log.data() + log.find_last_not_of("0123456789", end - 1) + 1, log.data() + end, number);
    return number;
}

bool hasCache() {
    std::pair version(0, 0);
    NVRTC(nvrtcVersion)(&version.first, &version.second);
    return version >= std::pair(12, 9);
}

ir::KernelBuild build(const std::string& architecture, const std::string& source) {
    ir::KernelBuild result{.architecture = architecture};
    nvrtcProgram program = nullptr;
    if (library() == nullptr ||
        NVRTC(nvrtcCreateProgram)(&program, source.c_str(), nullptr, 0, nullptr, nullptr) != NVRTC_SUCCESS) {
        result.error = concat(libraryName(), " could not be loaded.");
        return result;
    }
    const std::string target = "--gpu-architecture=" + architecture;
    // NNC's own options, plus ptxas's report.
    std::vector options{"--std=c++17", target.c_str(), "-default-device", "--ptxas-options=-v"};
    if (hasCache())
        options.push_back("--no-cache"); // A compilation that comes from the cache has no report.
    const nvrtcResult status =
        NVRTC(nvrtcCompileProgram)(program, static_cast<int>(options.size()), options.data());
    const std::string log = readText(program, NVRTC(nvrtcGetProgramLogSize), NVRTC(nvrtcGetProgramLog));
    if (status == NVRTC_SUCCESS) {
        result.ptx = readText(program, NVRTC(nvrtcGetPTXSize), NVRTC(nvrtcGetPTX));
        result.stages = {{"cubin", readText(program, NVRTC(nvrtcGetCUBINSize), NVRTC(nvrtcGetCUBIN), false)}};
        result.registers = numberBefore(log, " registers");
        result.spillBytes = numberBefore(log, " bytes spill stores");
    } else {
        result.error = concat(NVRTC(nvrtcGetErrorString)(status), ": ", trim(log));
    }
    NVRTC(nvrtcDestroyProgram)(&program);
    return result;
}

/// NVRTC cannot be interrupted, so a build that takes too long is left to a thread that ends with the
/// process.
ir::KernelBuild buildInTime(const std::string& architecture, const std::string& source) {
    std::packaged_task<ir::KernelBuild()> task([=] { return build(architecture, source); });
    std::future<ir::KernelBuild> result = task.get_future();
    std::thread(std::move(task)).detach();
    if (result.wait_for(longestBuild) == std::future_status::ready)
        return result.get();
    return {.architecture = architecture, .error = concat(ir::fault::tooSlow, longestBuild.count(), " s.")};
}

std::vector<std::string> knownArchitectures() {
    int count = 0;
    NVRTC(nvrtcGetNumSupportedArchs)(&count);
    std::vector<int> numbers(count);
    NVRTC(nvrtcGetSupportedArchs)(numbers.data());
    std::vector<std::string> names;
    names.reserve(numbers.size());
    for (const int number : numbers)
        names.push_back(concat("sm_", number));
    return names;
}

} // namespace

NvrtcCompiler::NvrtcCompiler(std::string architecture) : architecture_(std::move(architecture)) {
    if (library() == nullptr)
        return;
    const auto known = knownArchitectures();
    if (std::ranges::find(known, architecture_) == known.end())
        throw UserError(concat("NVRTC cannot compile for \"", architecture_, "\". Give --arch one of ",
                               join(known, ", "), '.'));
}

ir::KernelBuild NvrtcCompiler::compile(ir::GroupId group, const std::string& source) {
    auto known = bySource_.find(source);
    if (known == bySource_.end())
        known = bySource_.emplace(source, buildInTime(architecture_, source)).first;
    ir::KernelBuild result = known->second;
    result.group = group;
    for (ir::Attribute& cubin : std::exchange(result.stages, {}))
        cubins_[result.ptx] = std::move(cubin.value);
    return result;
}

void NvrtcCompiler::addMachineCode(Table<ir::KernelBuild>& builds) {
    constexpr std::size_t mostKernels = 24;
    const std::string tool = environmentVariable("FUSESCOPE_NVDISASM");
    if (tool.empty() || cubins_.empty())
        return;
    const TemporaryFolder folder;
    std::map<std::string, std::shared_future<std::string>> listings;
    for (const ir::KernelBuild& build : builds) {
        if (!cubins_.contains(build.ptx) || listings.contains(build.ptx) || listings.size() == mostKernels)
            continue;
        const std::filesystem::path file = folder / concat(build.group, ".cubin");
        std::ofstream(file, std::ios::binary) << cubins_[build.ptx];
        listings[build.ptx] = std::async(std::launch::async, ChildProcess::outputOf,
                                         std::vector<std::string>{tool, "-c", file});
    }
    for (Id id = 1; id <= builds.size(); ++id) {
        const auto listing = listings.find(builds[id].ptx);
        std::string sass = listing == listings.end() ? "" : listing->second.get();
        sass.erase(std::unique(sass.begin(), sass.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
                   sass.end());
        if (!sass.empty())
            builds[id].stages.push_back({"sass", std::move(sass)});
    }
}

} // namespace fusescope::codegen
