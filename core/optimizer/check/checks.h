#pragma once

#include "core/run/run.h"

#include <set>

namespace fusescope::optimizer {

struct Checks {
    std::vector<std::string> calls; ///< Their inputs, in order.
    std::set<run::CallId> skipped;  ///< Calls that only repeat others.
    bool againstUnoptimized = false;
    std::string expected;    ///< A file or folder of outputs to compare with, or empty.
    std::string saveTo;      ///< A folder, or empty.
    bool findsCauses = true; ///< Otherwise a mismatch is only reported.
};

struct Verdict {
    std::vector<run::Mismatch> mismatches;
    std::vector<std::string> warnings;
    int callsProven = 0;      ///< Those that were compared, and whose results could have shown a difference.
    double largestError = -1; ///< As in run::Measurement. Only measureError() sets it.
};

} // namespace fusescope::optimizer
