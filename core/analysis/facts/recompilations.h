#pragma once

#include "core/ir/compile/failed_guard.h"
#include "core/run/run.h"

namespace fusescope::analysis {

/// A plan that Dynamo made, or gave up making, because no older plan of the same code fitted.
struct Recompilation {
    ir::PlanId plan = 0;
    run::GuardOutcome failure; ///< That of the older plan which came nearest. A log's has no call.
    ir::FailedGuard guard;
    std::int64_t costNs = 0; ///< With its backward plan's.

    /// "size 0 of x was 12, not 8"
    std::string inWords() const;
};

/// In order of plan.
std::vector<Recompilation> recompilationsOf(const run::Run& run);

} // namespace fusescope::analysis
