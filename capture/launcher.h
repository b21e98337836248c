#pragma once

#include "capture/protocol/job.h"

namespace fusescope::capture {

/// Runs a worker to its end, blocking meanwhile; `cancel` may be set from another thread or a signal handler.
/// Throws UserError, having written nothing, for an unusable model, a wrong spec, inputs that cannot be
/// inferred, or a missing worker or PyTorch.
CaptureResult capture(const run::Request& request, const CaptureCallbacks& callbacks,
                      const std::atomic<bool>& cancel);

} // namespace fusescope::capture
