#pragma once

#include "core/analysis/sums/scope.h"
#include "core/run/run.h"

namespace fusescope::analysis {

/// By NodeId: how often each node ran.
std::vector<std::int64_t> countRuns(const run::Run& run, const Scope& scope);

/// "19", or "0.67" where only some calls run it.
std::string formatAverage(double runs);
/// Why a GPU could not run the group: its kernel cannot be generated, or NVRTC refuses it. Otherwise empty.
std::string kernelFault(const ir::Program& program, ir::GroupId group);

} // namespace fusescope::analysis
