#pragma once

#include "core/analysis/estimate/gpu_estimate.h"
#include "sessions/session.h"

namespace fusescope::bench {

/// What an op asked of a GPU, and how long it took there.
struct Sample {
    const run::GpuModel* gpu = nullptr;
    analysis::Demand demand;
    double ns = 0;
    std::string
        source; ///< The table or the trace. Samples of one source are never split between fit and test.
};

/// A real GPU's trace of a program.
struct Workload {
    Workload(const std::filesystem::path& traceFile, const std::filesystem::path& previewFile);

    /// A trace without shapes takes them from the preview's op of the same name and number.
    std::vector<Sample> samples() const;

    std::string name;
    sessions::Session trace;
    sessions::Session preview; ///< Of the same program, if it could be written again.
    const run::GpuModel* gpu;
};

/// Of NVIDIA's tables of products, attention and collectives, unpacked in that folder.
std::vector<Sample> samplesOfTables(const std::filesystem::path& folder);

} // namespace fusescope::bench
