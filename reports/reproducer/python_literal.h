#pragma once

#include <string>
#include <string_view>

namespace fusescope::reports {

/// An expression for exactly this text, whatever it holds. It is plain ASCII.
std::string pythonString(std::string_view text);

} // namespace fusescope::reports
