#pragma once

#include "core/ir/program.h"

namespace fusescope::ir {

/// One run of one of PyTorch's `dynamo_timed` timers.
struct CompileTimer {
    std::string name;
    PlanId plan = 0;
    Id call = 0;
    std::int64_t thread = 0;
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::int64_t recordingNs = 0; ///< Fusescope's part of it.
};

/// Fills in the program's compile times, once it has its groups. Each moment counts for the innermost timer
/// that names a stage. Returns the outermost timers in which kernels were built.
std::vector<CompileTimer> addCompileTimes(Program& program, std::vector<CompileTimer> timers);

} // namespace fusescope::ir
