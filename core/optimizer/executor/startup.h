#pragma once

#include <cstdint>

/// LibTorch compiles several libraries of its own script functions the first time that a pass needs each. A
/// process pays for that once, whatever its model, so it is done here and not charged to the pass. Both
/// return the nanoseconds that they took.
namespace fusescope::optimizer {

/// What every first plan needs. No executor may be observed meanwhile.
std::int64_t startExecutor(bool withGradients);
/// What fusing for dynamic shapes needs, if a plan with that much depth left does so.
std::int64_t startDynamicShapes(int depthLeft);

} // namespace fusescope::optimizer
