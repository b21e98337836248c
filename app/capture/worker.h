#pragma once

namespace fusescope::app {

/// Answers the requests of capture/protocol/protocol.h on standard input, and ends the process after the
/// last.
int serve();

} // namespace fusescope::app
