#pragma once

#include "core/run/trace.h"

namespace fusescope::analysis {

/// What its maker's data sheet says that a GPU can do, without sparsity.
struct GpuPeaks {
    std::string_view words; ///< All of them are in the GPU's name, in lower case.
    double gigabytesPerSecond;
    double float32; ///< These four are in TFLOPS.
    double tensorFloat32;
    double half;
    double eightBit;

    double bytesPerSecond() const { return gigabytesPerSecond * 1e9; }
    /// For "f32", "tf32", "bf16", "f8e4m3" and so on. 0 for any other.
    double operationsPerSecond(std::string_view dtype) const;
};

/// Null for a GPU that is not in the table.
const GpuPeaks* peaksOf(const run::Gpu& gpu);

} // namespace fusescope::analysis
