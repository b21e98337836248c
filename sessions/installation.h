#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace fusescope::sessions {

/// "0.1.0"
std::string version();

/// The folder of the running program, where its siblings are.
std::filesystem::path programFolder();

/// FUSESCOPE_WORKER, or `fusescope-capture` beside the running program. A viewer build has no such file.
std::filesystem::path workerPath();

/// The folders that the worker needs in LD_LIBRARY_PATH. Throws UserError unless it finds the PyTorch that
/// the worker was built for.
std::vector<std::filesystem::path> torchLibraryFolders();

} // namespace fusescope::sessions
