#pragma once

#include "core/analysis/sums/scope.h"

namespace fusescope::analysis {

/// What each op, kernel and node takes in one steady step or call: its median over all of them, in which one
/// without it counts as 0. Each of alikeSteps() has its own median, and is weighted by its number.
struct UsualStep {
    struct Time {
        run::NameId name = 0;
        ir::NodeId node = 0;
        double ns = 0;
        run::EventId example = 0;
    };
    struct Busy {
        Id turn = 0; ///< The step, or else the call. 0 in a trace that has neither.
        std::int64_t ns = 0;
    };

    std::vector<Time> ops; ///< Their self time on the host.
    std::vector<Time>
        opsOnGpu; ///< Each kernel, copy and memset counts for the innermost op around its launch.
    std::vector<Time> kernels;
    std::vector<Time> nodes; ///< This and the next are in the order that the nodes first ran.
    std::vector<Time> nodesOnGpu;
    std::vector<Busy> busy; ///< The GPU's busy time in each.
};

UsualStep measureUsualStep(const run::Run& run);

} // namespace fusescope::analysis
