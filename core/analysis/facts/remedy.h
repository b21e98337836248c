#pragma once

#include "core/analysis/names/work_kinds.h"
#include "core/run/trace.h"

#include <map>

namespace fusescope::analysis {

/// What would be different in a step if some advice were taken.
struct Remedy {
    std::optional<std::int64_t> device;   ///< Without one, there is nothing to replay.
    std::map<ir::NodeId, double> ofNodes; ///< The share of each one's work that goes.
    bool savesLaunches = false;           ///< That share of the host's time before each goes too.
    /// All of these parts go. Dispatching stands for all that the host does between its launches, other than
    /// loading data and compiling.
    std::vector<Part> parts;
    run::NameId waitsIn = 0; ///< The op that no longer waits for the GPU.
};

} // namespace fusescope::analysis
