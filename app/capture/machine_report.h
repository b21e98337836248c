#pragma once

#include <map>
#include <string>

namespace fusescope::app {

/// The reply to the protocol's "machine" request.
std::map<std::string, std::string> describeMachine();

} // namespace fusescope::app
