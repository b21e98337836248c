#pragma once

#include <string>
#include <string_view>

namespace fusescope::ir {

/// What a guard of Dynamo's wanted, read from the text that it fails with.
struct FailedGuard {
    std::string property; ///< As in run::GuardOutcome.
    std::string subject;  ///< "size 0 of x", "the dtype of x", "n"
    std::string expected;
    std::string actual; ///< Empty where the text does not say.
};

FailedGuard readFailedGuard(std::string_view text);

} // namespace fusescope::ir
