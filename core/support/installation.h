#pragma once

#include <filesystem>
#include <string>

namespace fusescope {

/// The one in the top CMakeLists.txt.
std::string version();

/// The folder of the running program, where its siblings are.
std::filesystem::path programFolder();

/// The nearest such file in that folder or one above it, or an empty path.
std::filesystem::path installedFile(const std::filesystem::path& relative);

/// Empty if it is not set.
std::string environmentVariable(const char* name);

} // namespace fusescope
