#pragma once

#include <optional>
#include <string_view>

namespace fusescope::analysis {

/// What a stretch of a step's time goes to. Where several apply at once, the earliest of these gets it.
enum class Part {
    Matrix,
    Elementwise,
    Reduction,
    Layout,
    OtherKernels,
    Communication, ///< This and the next count only where nothing is computed meanwhile.
    Copies,
    Untraced, ///< From here on the trace shows no work.
    Loading,  ///< From here on the device is idle, and the part is what the host was doing.
    Compiling,
    Queued, ///< The next work had been launched already.
    Profiler,
    Guards,
    Optimizer,
    Waiting,
    OutsideOps,
    Dispatching
};
inline constexpr std::size_t partCount = static_cast<std::size_t>(Part::Dispatching) + 1;

constexpr bool isComputing(Part part) {
    return part < Part::Communication;
}
constexpr bool isIdle(Part part) {
    return part > Part::Copies;
}

struct PartWords {
    const char* key;   ///< In JSON.
    const char* label; ///< "Idle: loading data"
    const char* meaning;
    unsigned color; ///< As 0xRRGGBB, for the window and the page.
};
const PartWords& wordsFor(Part part);

/// By the innermost op that launched it, if that is known and tells, and otherwise by its own name.
Part partOfKernel(std::string_view name, std::string_view op = {});
/// For an op that runs on the CPU. Nothing for what only wraps other ops.
std::optional<Part> partOfOp(std::string_view name);
/// What the host is doing inside an event of this name, if that is one of the idle parts.
std::optional<Part> partOfHostRange(std::string_view name);
/// The CUDA or HIP call returns only once the GPU has caught up.
bool blocksForGpu(std::string_view call);

} // namespace fusescope::analysis
