#include "capture/local/worker_program.h"

#include "core/support/child_process.h"
#include "core/support/error.h"
#include "core/support/file_hash.h"
#include "core/support/installation.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"
#include "importers/output.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <span>
#include <thread>

namespace fusescope::capture {
namespace {

namespace fs = std::filesystem;

constexpr auto workerName = "fusescope-capture";

bool isProgram(const fs::path& path) {
    return ::access(path.c_str(), X_OK) == 0;
}

std::string kitId() {
    std::string id;
    std::ifstream(kitFolder() / "id") >> id;
    return kitFolder().empty() ? "" : id;
}

fs::path workerCache() {
    return userCache().empty() ? fs::path() : userCache() / "capture";
}

fs::path cachedWorker(const TorchPackage& torch) {
    return buildFolderFor(torch).empty() ? fs::path() : buildFolderFor(torch) / workerName;
}

/// Each compiler takes up to 3 GB.
long compilersAtOnce() {
    const long memoryAllows = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGE_SIZE) / 3'000'000'000;
    return std::max(1L, std::min<long>(memoryAllows, std::thread::hardware_concurrency()));
}

/// Returns its exit status, and adds what it printed to `log`.
int runTool(const std::vector<std::string>& command, std::string& log,
            const std::function<void(const std::string&)>& progress, const std::atomic<bool>& cancel) {
    ChildProcess tool(command, {}, [&](std::string_view text) { log += text; });
    for (;;) {
        const auto line = tool.readLine(ChildProcess::Clock::now() + std::chrono::milliseconds(100));
        if (cancel)
            throw UserError("The build was cancelled.");
        if (line) {
            log += *line + '\n';
            if (line->starts_with('['))
                progress("Compiling " + line->substr(0, line->find(']') + 1));
        } else if (const auto& exit = tool.exit()) {
            return exit->signal != 0 ? 128 + exit->signal : exit->status;
        }
    }
}

/// The compiler's or CMake's first complaint.
std::string firstError(const std::string& log) {
    const std::size_t at = std::min({log.find("error"), log.find("Error"), log.size()});
    const auto lines = split(std::string_view(log).substr(log.rfind('\n', at) + 1), '\n');
    return join(std::span(lines).first(std::min<std::size_t>(lines.size(), 5)), "\n");
}

} // namespace

fs::path kitFolder() {
    return installedFile("lib/fusescope/kit/id").parent_path();
}

fs::path userCache() {
    fs::path cache = environmentVariable("XDG_CACHE_HOME");
    if (!cache.is_absolute())
        cache = fs::path(environmentVariable("HOME")) / ".cache";
    return cache.is_absolute() ? cache / "fusescope" : fs::path();
}

fs::path buildFolderFor(const TorchPackage& torch) {
    if (kitFolder().empty() || workerCache().empty())
        return {};
    const std::string hash = hashOfFile(torch.folder / "version.py");
    // A wheel's worker uses libraries of its own installation, so two installations share none.
    std::string name = concat("torch-", torch.version, '-', hash.substr(hash.size() - 8), '-',
                              fs::hash_value(kitFolder()) % 100'000, '-', kitId());
    std::ranges::replace(name, '/', '_');
    return workerCache() / name;
}

void runBuild(const TorchPackage& torch, const fs::path& logFile,
              const std::vector<std::vector<std::string>>& commands,
              const std::function<void(const std::string&)>& progress, const std::atomic<bool>& cancel) {
    std::string log;
    const bool isBuilt = std::ranges::all_of(
        commands, [&](const auto& command) { return runTool(command, log, progress, cancel) == 0; });
    std::ofstream(logFile) << log;
    if (!isBuilt)
        throw UserError(concat("Capture could not be built for ", torch.label(), ":\n", firstError(log),
                               "\nThe whole log is ", logFile.string(), '.'));
}

WorkerProgram findWorker() {
    const std::string named = environmentVariable("FUSESCOPE_WORKER");
    const fs::path given = named.empty() ? programFolder() / workerName : fs::absolute(named);
    if (!isProgram(given))
        throw UserError(concat("Opening a model needs ", given.string(),
                               ", which is missing. A build without it still "
                               "opens sessions and traces; for models, build with -DFUSESCOPE_CAPTURE=ON."));
    const TorchPackage torch = findTorch();
    if (const fs::path cached = cachedWorker(torch); named.empty() && isProgram(cached))
        return {cached, torch};
    if (!torch.isBuiltIn())
        throw UserError(concat("Capture has not been built for ", torch.label(),
                               ". Run `fusescope build-capture` once, which takes a few minutes, or set "
                               "FUSESCOPE_PYTHON to the Python of another PyTorch."));
    return {given, torch};
}

bool workerAwaitsBuild() {
    if (!environmentVariable("FUSESCOPE_WORKER").empty() || kitFolder().empty())
        return false;
    const TorchPackage torch = findTorch();
    return !torch.isBuiltIn() && !isProgram(cachedWorker(torch));
}

WorkerProgram findOrBuildWorker(const std::function<void(const std::string&)>& progress,
                                const std::atomic<bool>& cancel) {
    if (workerAwaitsBuild()) {
        const TorchPackage torch = findTorch();
        const std::string doing =
            concat("Building capture for PyTorch ", torch.version, ", once, in a few minutes. ");
        buildWorker(
            torch, [&](const std::string& text) { progress(doing + text); }, cancel);
    }
    return findWorker();
}

std::vector<fs::path> recordingLibraryFolders() {
    std::vector<fs::path> folders{installedFile("lib/fusescope/libfusescope-preload.so").parent_path()};
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(workerCache(), ignored))
        if (!kitId().empty() && entry.path().string().ends_with(kitId()))
            folders.push_back(entry.path());
    return folders;
}

WorkerProgram findPythonWorker() {
    const TorchPackage torch = findTorch();
    // The package is on the path only while it is imported, so that the model sees its own environment.
    constexpr auto start = "import sys; sys.path[0] = sys.argv[1]; import fusescope.worker; "
                           "del sys.path[0]; fusescope.worker.main()";
    return {torch.python, torch, {"-B", "-c", start, pythonPackageFolder()}};
}

fs::path pythonPackageFolder() {
    fs::path folder = installedFile("share/fusescope/python");
    if (folder.empty())
        throw UserError("This Fusescope lacks share/fusescope/python. Install it again.");
    return folder;
}

std::string startupPythonPath() {
    const std::string inherited = environmentVariable("PYTHONPATH");
    return concat((pythonPackageFolder() / "startup").string(), inherited.empty() ? "" : ":", inherited);
}

void buildWorker(const TorchPackage& torch, const std::function<void(const std::string&)>& progress,
                 const std::atomic<bool>& cancel) {
    if (kitFolder().empty())
        throw UserError(concat("There is no lib/fusescope/kit above ", programFolder().string(),
                               " to build from. It is installed with every Fusescope that can capture."));
    const std::string compiler = environmentVariable("CXX");
    for (const std::string& tool :
         {std::string("cmake"), std::string("make"), compiler.empty() ? "c++" : compiler})
        if (!ChildProcess::succeeds({tool, "--version"}))
            throw UserError(concat("TorchScript's capture must be built once for PyTorch ", torch.version,
                                   ". That needs GCC 12 or later, CMake 3.22 and make, and ", tool,
                                   " was not found. Run `apt install g++ cmake make` as root, or `conda "
                                   "install -c conda-forge gxx cmake make`."));
    const fs::path cached = cachedWorker(torch);
    if (cached.empty())
        throw UserError("There is nowhere to keep the result. Set HOME or XDG_CACHE_HOME.");
    if (std::error_code error; fs::create_directories(cached.parent_path(), error), error)
        throw UserError(concat("Cannot make ", cached.parent_path().string(), ": ", error.message(), '.'));
    importers::OutputFile result({cached, importers::OutputKind::Program});

    const TemporaryFolder work;
    const std::string build = work / "build";
    progress("Configuring");
    runBuild(torch, cached.parent_path() / "build.log",
             {{"cmake", "-S", kitFolder(), "-B", build, "-DTORCH_DIR=" + torch.folder.string()},
              {"cmake", "--build", build, "--parallel", concat(compilersAtOnce())}},
             progress, cancel);
    fs::copy_file(work / "build/bin" / workerName, result.path(), fs::copy_options::overwrite_existing);
    fs::copy(work / "build/lib/fusescope", cached.parent_path(),
             fs::copy_options::overwrite_existing | fs::copy_options::recursive);
    result.commit();
}

} // namespace fusescope::capture
