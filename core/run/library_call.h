#pragma once

#include <string_view>

namespace fusescope::run {

/// Preview cannot know which kernels a library such as cuBLAS chooses. It shows each call as one launch,
/// whose name ends so.
inline constexpr std::string_view libraryCallSuffix = " (library call)";

constexpr bool isLibraryCall(std::string_view kernel) {
    return kernel.ends_with(libraryCallSuffix);
}

} // namespace fusescope::run
