#pragma once

#include "core/run/run.h"

namespace fusescope::analysis::rules {

/// The time that calls took beyond a steady one's, and the groups that they compiled.
struct WarmUpCost {
    std::int64_t totalNs = 0;
    std::int64_t passesNs = 0; ///< These two are parts of the total.
    std::int64_t compilationNs = 0;
    std::int64_t groups = 0;
    run::CallId worstCall = 0;
    std::int64_t worstNs = 0;
};

/// It checks which gradients autograd passes back, which is nothing that the model's author controls.
bool isAutogradsOwn(const ir::Guard& guard);

/// By the guard whose failure caused the work, or 0 for what the first inputs needed anyway. A call that
/// worked on several plans is shared out by the time of each one's passes, so no time is counted twice.
std::map<ir::GuardId, WarmUpCost> warmUpCosts(const run::Run& run);

} // namespace fusescope::analysis::rules
