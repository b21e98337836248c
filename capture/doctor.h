#pragma once

#include <string>
#include <vector>

namespace fusescope::capture {

/// Something that Fusescope can use, as this machine has it.
struct CheckedPart {
    std::string name;
    std::string found;       ///< Its version or place, or why it is missing.
    std::string consequence; ///< What its lack means. Empty when it is there.
};

/// Starts a worker, which loads PyTorch but no model.
std::vector<CheckedPart> checkUp();

/// Starts a worker on the user's PyTorch. Empty if that works.
std::string whyCaptureFails();

} // namespace fusescope::capture
