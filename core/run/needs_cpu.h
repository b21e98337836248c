#pragma once

#include "core/support/error.h"

namespace fusescope::run {

/// `--device auto` or preview chose a GPU that the model cannot run on. The message is a clause that says
/// why.
class NeedsCpu : public UserError {
public:
    using UserError::UserError;
};

/// Preview cannot compute the model's values. The message is a clause that says why.
class TooLargeToCompute : public UserError {
public:
    using UserError::UserError;
};

} // namespace fusescope::run
