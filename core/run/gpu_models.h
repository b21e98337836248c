#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace fusescope::run {

/// A GPU that preview can stand for, with what its driver tells PyTorch.
struct GpuModel {
    std::string_view name; ///< As `--gpu` takes it.
    std::string_view title;
    int capability; ///< 90 is sm_90.
    int multiprocessors;
    int threads; ///< These three are for each multiprocessor.
    int blocks;
    int sharedKibibytes;
    int l2Mebibytes;
    int memoryMebibytes; ///< What PyTorch can allocate, which is less than the data sheet's figure.
    int busBits;
    int clockMegahertz;
    int memoryMegahertz;
};

/// The first of each architecture is the one that `--arch` picks, and the very first is the default.
inline constexpr std::array<GpuModel, 12> gpuModels{{
    {"h100", "NVIDIA H100 80GB", 90, 132, 2048, 32, 228, 50, 81'079, 5120, 1980, 2619},
    {"h200", "NVIDIA H200", 90, 132, 2048, 32, 228, 60, 143'000, 6016, 1980, 3201},
    {"b200", "NVIDIA B200", 100, 148, 2048, 32, 228, 126, 182'631, 7680, 1965, 3996},
    {"a100-80gb", "NVIDIA A100 80GB", 80, 108, 2048, 32, 164, 40, 81'000, 5120, 1410, 1593},
    {"a100-40gb", "NVIDIA A100 40GB", 80, 108, 2048, 32, 164, 40, 40'338, 5120, 1410, 1215},
    {"l4", "NVIDIA L4", 89, 58, 1536, 24, 100, 48, 22'500, 192, 2040, 6251},
    {"l40s", "NVIDIA L40S", 89, 142, 1536, 24, 100, 96, 45'400, 384, 2520, 9001},
    {"rtx4090", "NVIDIA GeForce RTX 4090", 89, 128, 1536, 24, 100, 72, 24'000, 384, 2520, 10501},
    {"rtx5090", "NVIDIA GeForce RTX 5090", 120, 170, 1536, 24, 100, 96, 32'000, 512, 2407, 14001},
    {"a10", "NVIDIA A10", 86, 72, 1536, 16, 100, 6, 22'500, 384, 1695, 6251},
    {"t4", "NVIDIA T4", 75, 40, 1024, 16, 64, 4, 14'900, 256, 1590, 5001},
    {"v100", "NVIDIA V100 32GB", 70, 80, 2048, 32, 96, 6, 32'505, 4096, 1530, 877},
}};

/// Null if there is none of that name.
constexpr const GpuModel* findGpuModel(std::string_view name) {
    const auto* found = std::ranges::find(gpuModels, name, &GpuModel::name);
    return found == gpuModels.end() ? nullptr : found;
}

/// One of that architecture, or else of the nearest older one.
constexpr const GpuModel& gpuModelFor(int capability) {
    const GpuModel* best = &gpuModels.back();
    for (const GpuModel& model : gpuModels)
        if (model.capability <= capability && model.capability > best->capability)
            best = &model;
    return *best;
}

} // namespace fusescope::run
