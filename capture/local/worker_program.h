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

/// Those that may hold a recording library: the one beside the programs, which also has the preloaded one,
/// comes first.
std::vector<std::filesystem::path> recordingLibraryFolders();

/// Compiles a `fusescope-capture` and a recording library into the user's cache. Throws UserError.
void buildWorker(const TorchPackage& torch, const std::function<void(const std::string&)>& progress,
                 const std::atomic<bool>& cancel);

} // namespace fusescope::capture
