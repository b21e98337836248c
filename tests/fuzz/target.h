#pragma once

#include <cstdlib>
#include <iostream>
#include <string_view>

namespace fusescope::fuzz {

/// Each target defines this. A UserError is a reader's proper answer; anything else thrown is a fault.
void tryInput(std::string_view input);

/// Ends the process, which is how a target tells libFuzzer of a fault.
inline void require(bool holds, std::string_view what) {
    if (holds)
        return;
    std::cerr << "Not so: " << what << '\n';
    std::abort();
}

} // namespace fusescope::fuzz
