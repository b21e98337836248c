#pragma once

#include "core/optimizer/capture.h"

namespace fusescope::app {

/// Answers the requests of sessions/protocol.h on standard input, and ends the process after the last.
int serve(const optimizer::Overrides& overrides);

} // namespace fusescope::app
