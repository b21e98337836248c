#pragma once

#include <string_view>

namespace fusescope::sessions {

/// The text of repro.py, embedded by the build.
extern const std::string_view reproScript;

} // namespace fusescope::sessions
