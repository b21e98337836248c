#pragma once

#include "sessions/launcher.h"

namespace fusescope::sessions {

struct Example {
    std::string name;
    std::string title;
    std::string description;
    CaptureRequest request; ///< Complete but for its output.
};

/// From `share/fusescope/examples` in the nearest folder above the running program that has one.
/// Empty in a viewer build.
std::vector<Example> bundledExamples();

} // namespace fusescope::sessions
