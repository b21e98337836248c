#pragma once

#include "capture/record/fit_search.h"
#include "capture/record/recording.h"
#include "core/support/error.h"

namespace fusescope::capture {

/// Memory that a real GPU loses to something that preview cannot see.
struct Allowance {
    const char* key;
    const char* words;
    int mebibytes;
};

std::vector<Allowance> allowancesFor(const VirtualGpu& gpu);

struct Fit {
    FitSearch search;
    run::Run run; ///< With the largest value that fits, or else with the smallest of all.
};

/// The program failed, and not for want of memory.
struct ProgramFailed : UserError {
    using UserError::UserError;
};

/// Runs the command on the virtual GPU, with values from `first` to `last` in place of each `{}`. Throws
/// UserError.
Fit findLargestFit(const std::vector<std::string>& command, std::int64_t first, std::int64_t last,
                   RecordOptions options, const CaptureCallbacks& callbacks, const std::atomic<bool>& cancel);

} // namespace fusescope::capture
