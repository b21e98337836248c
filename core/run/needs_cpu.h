#pragma once

#include "core/support/error.h"

namespace fusescope::run {

/// `--device auto` chose a GPU that the model cannot run on. The message is a clause that says why.
class NeedsCpu : public UserError {
public:
    using UserError::UserError;
};

} // namespace fusescope::run
