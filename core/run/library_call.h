#pragma once

#include <string_view>

namespace fusescope::run {

/// Preview cannot know which kernels a library such as cuBLAS chooses. It shows each call as one launch,
/// whose name ends so.
inline constexpr std::string_view libraryCallSuffix = " (library call)";

/// CUPTI's records have no room for a kernel's op. So for Fusescope's own timelines the virtual GPU puts it
/// after the kernel's name and this mark: "aten::mm|input_types=(...)|output_types=(...)|launches=1".
inline constexpr std::string_view launchedOpMark = " @op ";

constexpr bool isLibraryCall(std::string_view kernel) {
    return kernel.ends_with(libraryCallSuffix);
}

} // namespace fusescope::run
