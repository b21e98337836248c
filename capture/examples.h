#pragma once

#include "capture/launcher.h"

namespace fusescope::capture {

struct Example {
    std::string name;
    std::string title;
    std::string description;
    run::Request request; ///< Complete but for its output.
};

/// From `share/fusescope/examples` in the nearest folder above the running program that has one.
/// Empty in a viewer build.
std::vector<Example> bundledExamples();

} // namespace fusescope::capture
