#pragma once

#include <string>

namespace fusescope::optimizer {

struct ChosenInputs {
    std::string spec;
    std::string reason;
};

} // namespace fusescope::optimizer
