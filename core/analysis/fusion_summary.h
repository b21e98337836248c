#pragma once

#include "core/analysis/scope.h"
#include "core/profiler/run.h"

namespace fusescope::analysis {

/// By NodeId: how often each node ran.
std::vector<std::int64_t> countRuns(const profiler::Run& run, const Scope& scope);

/// The fuser's refusals in every plan, fallbacks and backward plans too.
struct UnfusedOps {
    std::map<std::string, std::vector<ir::NodeId>> byReason; ///< Those that ran.
    std::int64_t ran = 0;
    std::int64_t neverRan = 0;
};
UnfusedOps unfusedOps(const profiler::Run& run);

/// By GroupId: how often a steady call runs each, on average.
Table<double> groupRunsPerCall(const profiler::Run& run);
/// "19", or "0.67" where only some calls run it.
std::string formatAverage(double runs);
/// "forward" or "backward". Empty in a run that has no backward plan.
std::string_view directionOf(const ir::Program& program, const ir::Group& group);
/// Why a GPU could not run the group: its kernel cannot be generated, or NVRTC refuses it. Otherwise empty.
std::string kernelFault(const ir::Program& program, ir::GroupId group);

} // namespace fusescope::analysis
