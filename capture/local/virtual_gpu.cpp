#include "capture/local/virtual_gpu.h"

#include "capture/local/worker_program.h"
#include "core/run/gpu_models.h"
#include "core/support/child_process.h"
#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"
#include "importers/output.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <regex>

namespace fusescope::capture {
namespace {

namespace fs = std::filesystem;

constexpr int gpusInMachine = 8;

fs::path driverLibrary() {
    return installedFile("lib/fusescope/libfusescope-driver.so");
}

/// Whether a driver that is new enough for this PyTorch has a GPU. Asking makes no context on it.
bool gpuAnswers(const TorchPackage& torch) {
    void* const driver = ::dlopen("libcuda.so.1", RTLD_LAZY);
    const auto ask = [&](const char* name, auto argument) {
        const auto function = reinterpret_cast<int (*)(decltype(argument))>(::dlsym(driver, name));
        return function != nullptr && function(argument) == 0;
    };
    int count = 0;
    int version = 0;
    std::smatch needed;
    std::regex_search(torch.description, needed, std::regex(R"(cuda\b[^\n]*= .(\d+))"));
    return driver != nullptr && ask("cuInit", 0U) && ask("cuDeviceGetCount", &count) && count > 0 &&
           (!ask("cuDriverGetVersion", &version) || needed.empty() || version / 1000 >= std::stoi(needed[1]));
}

fs::path lastingCache(const fs::path& scratch) {
    fs::path existing = userCache();
    for (std::error_code ignored; existing.has_relative_path() && !fs::exists(existing, ignored);)
        existing = existing.parent_path();
    return ::access(existing.c_str(), W_OK) == 0 ? userCache() : scratch;
}

} // namespace

bool hasVirtualGpu() {
    return !driverLibrary().empty();
}

std::optional<VirtualGpu> virtualGpuFor(const run::Settings& settings, const TorchPackage& torch) {
    if (settings.device != "preview" && settings.device != "auto")
        return std::nullopt;
    if (!hasVirtualGpu() || !fs::exists(torch.folder / "lib/libtorch_cuda.so") ||
        (settings.device == "auto" && gpuAnswers(torch)))
        return std::nullopt;
    // TorchScript's groups get their values from their source, compiled for the CPU.
    static const bool hasCompiler = ChildProcess::succeeds({"c++", "--version"});
    if (settings.frontend != "compile" && (!settings.whyNotGpu.empty() || !hasCompiler))
        return std::nullopt;
    return VirtualGpu{settings.gpu, settings.architecture, settings.noValues};
}

void addPreload(const fs::path& library, std::map<std::string, std::string>& environment) {
    // After the user's own, since a sanitizer's runtime must come first.
    const auto append = [&](const char* variable, const std::string& entry) {
        std::string& list = environment.try_emplace(variable, environmentVariable(variable)).first->second;
        list += concat(list.empty() ? "" : ":", entry);
    };
    // LD_PRELOAD has no way to quote a space, and a link in a temporary folder would be outlived.
    const bool hasSpace = contains(library.string(), " ");
    append("LD_PRELOAD", hasSpace ? library.filename() : library);
    if (hasSpace)
        append("LD_LIBRARY_PATH", library.parent_path());
}

void addVirtualGpu(const VirtualGpu& gpu, const fs::path& scratch,
                   std::map<std::string, std::string>& environment) {
    if (!hasVirtualGpu())
        throw UserError("This Fusescope has no virtual GPU. Build it beside a PyTorch for CUDA.");
    const fs::path libraries = driverLibrary().parent_path();
    for (const char* name : {"libfusescope-driver.so", "libfusescope-nvml.so"})
        addPreload(libraries / name, environment);
    const int capability = gpu.architecture.empty() ? 0 : std::stoi(gpu.architecture.substr(3));
    const std::string_view byArchitecture =
        (capability != 0 ? run::gpuModelFor(capability) : run::gpuModels[0]).name;
    environment.insert({{"FUSESCOPE_GPU", gpu.name.empty() ? std::string(byArchitecture) : gpu.name},
                        {"FUSESCOPE_GPU_CAPABILITY", capability != 0 ? concat(capability) : ""},
                        {"FUSESCOPE_GPU_WITHHELD", concat(gpu.withheldMebibytes)},
                        {"FUSESCOPE_GPU_LIBRARIES", libraries},
                        {"FUSESCOPE_GPU_CACHE", lastingCache(scratch)},
                        {"FUSESCOPE_GPU_NOTICES", scratch},
                        {"FUSESCOPE_NO_VALUES", gpu.noValues ? "1" : ""},
                        {"CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7"},
                        {"PYTHONPATH", startupPythonPath()}});
    if (gpu.worldSize > 0)
        environment.insert({{"FUSESCOPE_ALONE", "1"},
                            {"WORLD_SIZE", concat(gpu.worldSize)},
                            {"RANK", concat(gpu.rank)},
                            {"LOCAL_WORLD_SIZE", concat(std::min(gpu.worldSize, gpusInMachine))},
                            {"LOCAL_RANK", concat(gpu.rank % gpusInMachine)},
                            {"GROUP_RANK", concat(gpu.rank / gpusInMachine)},
                            {"MASTER_ADDR", "127.0.0.1"},
                            {"MASTER_PORT", "29500"}});
}

std::vector<std::string> withWritesDiscarded(std::vector<std::string> command, const fs::path& scratch) {
    fs::create_directories(lastingCache(scratch));
    command.insert(command.begin(),
                   {programFolder() / "fusescope", "discard-writes", scratch, lastingCache(scratch), "--"});
    return command;
}

void addNotices(const fs::path& scratch, run::Run& run) {
    std::ifstream notices(scratch / concat(run.process, ".notices"));
    for (std::string line; std::getline(notices, line);)
        run.warnings.add(line);
}

fs::path buildValuesLibrary(const TorchPackage& torch) {
    const fs::path folder = buildFolderFor(torch);
    if (std::error_code error; folder.empty() || (fs::create_directories(folder, error), error))
        throw UserError(
            "Preview has nowhere to keep its build for this PyTorch. Set HOME or XDG_CACHE_HOME.");
    fs::path library = folder / "libfusescope-values.so";
    // A job's ranks all ask at once. The lock goes with this process.
    ::flock(::open(folder.c_str(), O_RDONLY | O_CLOEXEC), LOCK_EX);
    if (fs::exists(library))
        return library;

    const std::string named = environmentVariable("CXX");
    const std::string compiler = named.empty() ? "c++" : named;
    if (!ChildProcess::succeeds({compiler, "--version"}))
        throw UserError(concat("Preview must be built once for PyTorch ", torch.version,
                               ", which needs GCC 11 or later, and ", compiler,
                               " was not found. Run `apt install g++` as root, "
                               "or `conda install -c conda-forge gxx`."));
    std::cerr << "fusescope: Building preview for PyTorch " << torch.version
              << ", once, in under a minute.\n";
    const TemporaryFolder work;
    {
        std::ofstream unit(work / "values.cpp");
        for (const fs::directory_entry& source : fs::directory_iterator(kitFolder() / "virtual_gpu/values"))
            if (source.path().extension() == ".cpp")
                unit << "#include \"virtual_gpu/values/" << source.path().filename().string() << "\"\n";
    }
    importers::OutputFile result({library, importers::OutputKind::Program});
    const fs::path libTorch = fs::canonical(torch.folder / "lib/libtorch_cpu.so");
    runBuild(
        torch, folder / "values.log",
        {{compiler,
          "-std=c++20",
          "-O1",
          "-w",
          "-fPIC",
          "-shared",
          "-s",
          "-I",
          kitFolder(),
          "-isystem",
          torch.folder / "include",
          "-idirafter",
          libTorch.parent_path() / "../include",
          "-idirafter",
          kitFolder() / "app/record/missing_headers",
          work / "values.cpp",
          "-o",
          work / "values.so",
          "-L",
          torch.folder / "lib",
          "-lc10",
          "-ltorch_cpu",
          "-ltorch_cuda"}},
        [](const std::string&) {}, std::atomic<bool>(false));
    fs::copy_file(work / "values.so", result.path(), fs::copy_options::overwrite_existing);
    result.commit();
    return library;
}

} // namespace fusescope::capture
