#pragma once

#include "core/run/target.h"

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace fusescope::run {

struct StrategyStep {
    bool dynamic = false;
    int depth = 0;
    bool operator==(const StrategyStep&) const = default;
};

/// What one worker holds fixed for its whole life.
struct Settings {
    Target target;
    std::string method;                 ///< Empty: `forward`, or the only method there is.
    std::string device = "auto";        ///< "auto", "cuda", "cuda:N", "preview" or "cpu".
    std::string executor = "profiling"; ///< Or "bailout".
    std::vector<StrategyStep> strategy; ///< Empty: PyTorch's default.
    int profiledRuns = 0;               ///< 0: PyTorch's default.
    bool backward = false;
    bool recordOps = true; ///< False records nodes only, which costs less.
    std::uint64_t seed = 0;
    std::vector<std::string> libraries;
    std::string architecture;     ///< Of kernels' builds and of preview's GPU. Empty: the GPU's own.
    std::string gpu;              ///< The one that preview stands for. Empty: one of the architecture.
    bool noValues = false;        ///< Preview computes no large tensor.
    std::string variant;          ///< Such as "frozen+fp16"; see variant.h. Empty: the model as it is.
    std::string frontend;         ///< "compile", "script" or "trace". Empty: the usual one for the target.
    std::string mode = "default"; ///< These four are torch.compile's.
    std::string dynamic = "auto";
    std::string backend = "inductor";
    bool fullGraph = false;
    std::vector<std::string> config; ///< See overrides.h.
    /// Set when the model cannot run on a GPU, real or virtual, so that preview keeps its tensors on the CPU.
    std::string whyNotGpu;
    bool operator==(const Settings&) const = default;
};

/// A whole capture. options.h has the name that users know each field by.
struct Request {
    Settings settings;
    std::vector<std::string> inputs; ///< One spec for each set of calls. Empty: inferred.
    std::optional<int> runs;         ///< For each set. Empty: until the plan settles, then enough to time it.
    bool everyCall = false;          ///< Records all of many settled calls in full, and not only some.
    double timeoutSeconds = 0;       ///< For the whole capture. 0: none.
    /// Whether to compare results with an unoptimized run's. True: every call's, however long that takes.
    /// Empty: those of the calls that differ, within a time limit.
    std::optional<bool> verify;
    std::filesystem::path expect; ///< Outputs saved elsewhere, to compare with.
    std::filesystem::path saveIo; ///< A folder for the first call's inputs and outputs.
    /// Makes it a comparison, with one run for each, and "unoptimized" first whether or not it is named.
    std::vector<std::string> variants;
    bool tryAdvice = false; ///< Adds a run with each setting that a finding advises.
    bool counters = false;  ///< Has Nsight Compute read the hardware counters of the kernels that matter.
    std::string remote;     ///< A host for ssh to capture on. Files that are not here are looked for there.
    std::string launcher;   ///< A shell command that capture is started through, such as "srun -G1".
    std::string remoteFusescope; ///< The shell command that is Fusescope there. Empty: the usual one.
    std::filesystem::path output;
    bool operator==(const Request&) const = default;
};

} // namespace fusescope::run
