#pragma once

#include "core/ir/program.h"

#include <optional>
#include <string_view>

namespace fusescope::ir {

/// Names passes from the headings of one executor's log, which are not always true.
class PassNames {
public:
    struct Pass {
        std::string name;
        Stage stage = Stage::Step;
        bool onlyIfChanged = false;
    };

    /// Empty for a heading that ends no pass.
    std::optional<Pass> after(std::string_view heading);

private:
    std::string announced_;
};

} // namespace fusescope::ir
