#pragma once

#include "sessions/session.h"

namespace fusescope::sessions {

/// What writeSession() would put in a file.
std::string sessionBytes(const Session& session);

} // namespace fusescope::sessions
