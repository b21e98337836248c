#pragma once

#include "core/analysis/estimate/demand.h"
#include "core/analysis/names/work_kinds.h"
#include "core/analysis/sums/scope.h"

namespace fusescope::analysis {

/// A kernel, copy or memset, as an estimate needs it.
struct GpuWork {
    run::EventId id = 0;
    run::Event event;
    Part part = Part::OtherKernels;
    int hostCall = 0; ///< Which of the host's launches made it, from 1. A CUDA graph is one launch.
    bool inBackward = false;
    std::size_t opRun = 0;
};

/// The kernels that one op launched itself, or else one kernel or copy.
struct OpRun {
    std::string_view op; ///< Empty where none is known.
    std::string inputs;  ///< "bf16[8,64], bf16[64,32]"
    std::optional<Demand> demand;
    std::vector<std::size_t> work;
};

/// One GPU's work in a scope, in the order of its launches. The run must outlive it.
struct OpRuns {
    /// With more than this it is empty, and `isTooLong`.
    static constexpr std::size_t mostWork = 1'000'000;

    OpRuns(const run::Run& run, const Scope& scope);

    std::vector<GpuWork> work;
    std::vector<OpRun> runs;
    std::vector<std::int64_t> hostCallsNs; ///< How long each launch took the host.
    bool isTooLong = false;
};

/// It only prepares or finishes the work of its op's main kernel.
bool isHelperKernel(std::string_view name);

} // namespace fusescope::analysis
