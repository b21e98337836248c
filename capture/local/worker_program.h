#pragma once

#include "capture/local/torch_package.h"

#include <atomic>
#include <functional>

namespace fusescope::capture {

/// A `fusescope-capture` or a Python, and the PyTorch that it runs.
struct WorkerProgram {
    std::filesystem::path path;
    TorchPackage torch;
    std::vector<std::string> arguments;
};

/// The one that buildWorker() made for the user's PyTorch, or else the one beside the running program.
/// FUSESCOPE_WORKER overrides both. Throws UserError unless it fits that PyTorch.
WorkerProgram findWorker();
/// Whether the user's PyTorch has no worker yet, and one can be built for it.
bool workerAwaitsBuild();
/// Like findWorker(), but it builds the worker first where this PyTorch has none yet.
WorkerProgram findOrBuildWorker(const std::function<void(const std::string&)>& progress,
                                const std::atomic<bool>& cancel);

/// The user's Python, which needs no build. Throws UserError.
WorkerProgram findPythonWorker();

/// The folder that holds the Python package `fusescope`. Throws UserError.
std::filesystem::path pythonPackageFolder();

/// A PYTHONPATH under which each Python starts our recorder or adapts to the virtual GPU, as it is asked to.
std::string startupPythonPath();

/// The sources and libraries that are built for another PyTorch; empty in a viewer build.
std::filesystem::path kitFolder();
/// Fusescope's folder in the user's cache. Empty if there is no home.
std::filesystem::path userCache();
/// Where those builds are kept. It is named after both the kit and the PyTorch, so that updating either
/// leaves the old ones unused. Empty if there can be none.
std::filesystem::path buildFolderFor(const TorchPackage& torch);
/// Runs the commands in turn. Throws UserError with the first complaint of one that fails.
void runBuild(const TorchPackage& torch, const std::filesystem::path& logFile,
              const std::vector<std::vector<std::string>>& commands,
              const std::function<void(const std::string&)>& progress, const std::atomic<bool>& cancel);

/// Those that may hold a recording library: the one beside the programs, which also has the preloaded one,
/// comes first.
std::vector<std::filesystem::path> recordingLibraryFolders();

/// Compiles a `fusescope-capture` and a recording library into the user's cache. Throws UserError.
void buildWorker(const TorchPackage& torch, const std::function<void(const std::string&)>& progress,
                 const std::atomic<bool>& cancel);

} // namespace fusescope::capture
