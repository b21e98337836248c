#pragma once

#include "capture/interface/capture.h"
#include "capture/local/torch_package.h"
#include "core/run/request.h"
#include "core/run/run.h"

#include <map>

/// Starting processes on the virtual GPU, whose driver is in virtual_gpu/.
namespace fusescope::capture {

/// False for a Fusescope that was built beside a PyTorch for the CPU only.
bool hasVirtualGpu();

/// The GPU that a capture's worker runs on, if it is to be a virtual one.
std::optional<VirtualGpu> virtualGpuFor(const run::Settings& settings, const TorchPackage& torch);

/// Adds what a process needs to run on it, keeping what `environment` preloads. The processes leave their
/// notices and their caches in `scratch`.
void addVirtualGpu(const VirtualGpu& gpu, const std::filesystem::path& scratch,
                   std::map<std::string, std::string>& environment);

/// Without values, what a command writes is garbage. This gives one that runs it with all of that discarded,
/// apart from what goes into `scratch` and Fusescope's own cache.
std::vector<std::string> withWritesDiscarded(std::vector<std::string> command,
                                             const std::filesystem::path& scratch);

/// Adds to the run's warnings what its process noticed, such as a read of a value that was not computed.
void addNotices(const std::filesystem::path& scratch, run::Run& run);

/// The library that computes values for that PyTorch, which is built if it is not in the user's cache yet.
/// Throws UserError.
std::filesystem::path buildValuesLibrary(const TorchPackage& torch);

/// Has every process with that environment load the library.
void addPreload(const std::filesystem::path& library, std::map<std::string, std::string>& environment);

} // namespace fusescope::capture
