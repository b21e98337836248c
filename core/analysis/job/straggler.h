#pragma once

#include "core/analysis/common/finding.h"
#include "core/analysis/job/collectives.h"

namespace fusescope::analysis {

/// "aten::mm", "the GPU's gemm", "Python outside any op": what took most of a run's time in that stretch.
std::string doingBetween(const run::Run& run, std::int64_t from, std::int64_t to);

/// For a rank that holds the others up in step after step.
std::optional<Finding> findStraggler(std::span<const run::Run> runs, const Collectives& collectives);

} // namespace fusescope::analysis
