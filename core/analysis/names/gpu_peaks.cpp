#include "core/analysis/names/gpu_peaks.h"

#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis {
namespace {

/// From NVIDIA's and AMD's data sheets. The first row that fits decides.
constexpr auto gpuPeaks = std::to_array<GpuPeaks>({
    {"v100 pcie", 900, 14, 14, 112, 112},
    {"v100", 900, 15.7, 15.7, 125, 125},
    {"t4", 320, 8.1, 8.1, 65, 130},
    {"a100 80gb pcie", 1935, 19.5, 156, 312, 624},
    {"a100 80gb", 2039, 19.5, 156, 312, 624},
    {"a100", 1555, 19.5, 156, 312, 624},
    {"a10", 600, 31.2, 62.5, 125, 250},
    {"l4", 300, 30.3, 60, 121, 242},
    {"l40s", 864, 91.6, 183, 362, 733},
    {"rtx 3090", 936, 35.6, 35.6, 71, 284},
    {"rtx 4090", 1008, 82.6, 82.6, 165.2, 660.6},
    {"rtx 5090", 1792, 104.8, 104.8, 209.5, 838},
    {"h100 pcie", 2000, 51, 378, 756, 1513},
    {"h100 nvl", 3900, 60, 417.5, 835.5, 1670.5},
    {"h100", 3350, 67, 494.7, 989.4, 1978.9},
    {"h200 nvl", 4800, 60, 417.5, 835.5, 1670.5},
    {"h200", 4800, 67, 494.7, 989.4, 1978.9},
    {"b200", 8000, 75, 1125, 2250, 4500},
    {"mi300x", 5300, 163.4, 653.7, 1307.4, 2614.9},
    {"mi325x", 6000, 163.4, 653.7, 1307.4, 2614.9},
    {"mi355x", 8000, 157.3, 157.3, 2516.6, 5033.2},
});

} // namespace

double GpuPeaks::operationsPerSecond(std::string_view dtype) const {
    return 1e12 * (dtype == "f32"                             ? float32
                   : dtype == "tf32"                          ? tensorFloat32
                   : dtype == "f16" || dtype == "bf16"        ? half
                   : dtype.starts_with("f8") || dtype == "i8" ? eightBit
                                                              : 0);
}

const GpuPeaks* peaksOf(const run::Gpu& gpu) {
    constexpr int unitsOfMi300x = 304;
    constexpr std::int64_t gibibyte = 1 << 30;
    std::string name = lowerCase(gpu.name);
    // ROCm leaves some without a name, and some A100s have only a board's number after theirs.
    if (name == "amd gpu" && gpu.multiprocessors == unitsOfMi300x)
        name = gpu.memoryBytes > 200 * gibibyte ? "mi325x" : "mi300x";
    name += gpu.memoryBytes > 70 * gibibyte ? " 80gb" : "";
    std::ranges::replace(name, '-', ' ');
    const std::vector<std::string_view> own = split(name, ' ');
    const auto has = [&](std::string_view word) { return std::ranges::count(own, word) > 0; };
    // A slice of a GPU, and a laptop's, have the name of one that is much faster.
    if (has("mig") || has("laptop"))
        return nullptr;
    const auto* found = std::ranges::find_if(
        gpuPeaks, [&](const GpuPeaks& row) { return std::ranges::all_of(split(row.words, ' '), has); });
    return found != gpuPeaks.end() ? found : nullptr;
}

} // namespace fusescope::analysis
