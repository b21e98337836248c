#pragma once

#include "core/analysis/common/finding.h"
#include "core/analysis/job/collectives.h"

namespace fusescope::analysis {

/// What took most of a run's time in a stretch.
struct Doing {
    std::string words;    ///< "its host was running ops, most of all aten::mm"
    bool isInOps = false; ///< Or in their kernels.
};
Doing doingBetween(const run::Run& run, std::int64_t from, std::int64_t to);

/// For a rank that holds the others up in step after step.
std::optional<Finding> findStraggler(std::span<const run::Run> runs, const Collectives& collectives);

} // namespace fusescope::analysis
