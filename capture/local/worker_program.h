#pragma once

#include "capture/local/torch_package.h"

#include <atomic>
#include <functional>

namespace fusescope::capture {

/// A `fusescope-capture`, and the PyTorch that it was built for.
struct WorkerProgram {
    std::filesystem::path path;
    TorchPackage torch;
};

/// The one that buildWorker() made for the user's PyTorch, or else the one beside the running program.
/// FUSESCOPE_WORKER overrides both. Throws UserError unless it fits that PyTorch.
WorkerProgram findWorker();

/// Compiles one into the user's cache. Throws UserError.
void buildWorker(const TorchPackage& torch, const std::function<void(const std::string&)>& progress,
                 const std::atomic<bool>& cancel);

} // namespace fusescope::capture
