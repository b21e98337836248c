#pragma once

#include <stdexcept>

namespace fusescope {

/// Bad arguments or an unusable file. The message is shown as it is, and names the cause and the fix.
class UserError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

} // namespace fusescope
