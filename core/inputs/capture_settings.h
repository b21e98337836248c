#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusescope::inputs {

struct StrategyStep {
    bool dynamic = false;
    int depth = 0;
    bool operator==(const StrategyStep&) const = default;
};

/// What one worker holds fixed for its whole life.
struct CaptureSettings {
    std::string model;
    std::string method;                 ///< Empty: `forward`, or the only method there is.
    std::string device = "auto";        ///< "auto", "cuda", "cuda:N", "preview" or "cpu".
    std::string executor = "profiling"; ///< Or "bailout".
    std::vector<StrategyStep> strategy; ///< Empty: PyTorch's default.
    int profiledRuns = 0;               ///< 0: PyTorch's default.
    bool backward = false;
    bool recordOps = true; ///< False records nodes only, which costs less.
    std::uint64_t seed = 0;
    std::vector<std::string> libraries;
    std::string architecture; ///< For NVRTC. Empty: the GPU's, or sm_90 without one.
    std::string variant;      ///< Such as "frozen+fp16"; see variant.h. Empty: the model as it is.
    std::string whyNotGpu;    ///< Set when "auto" had to give up a GPU for preview.
    bool operator==(const CaptureSettings&) const = default;
};

} // namespace fusescope::inputs
