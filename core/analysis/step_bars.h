#pragma once

#include "core/analysis/overview.h"

#include <string>
#include <vector>

namespace fusescope::analysis {

/// The breakdown as the stacked bars that the window, the page and the text report show.
struct StepBars {
    struct Bar {
        std::string label; ///< "GPU 0", "rank 1", "ProfilerStep#5"
        Shares shares;
        double length = 1; ///< Against the longest steady step. A summary and a longer warm-up fill the row.
        const run::Run* run = nullptr;
        std::int64_t device = Breakdown::cpu;
        run::CallId call = 0; ///< 0 in a summary of a device or a rank.
        std::int64_t start = INT64_MIN;
        std::int64_t end = INT64_MAX;
        bool isWarmUp = false;
        std::string remark; ///< "warm-up", or how the step differs from a usual one.
    };

    explicit StepBars(const Overview& overview);

    std::vector<Bar> bars;   ///< The summaries, the steady steps, then warm-up.
    std::vector<Part> parts; ///< Those that any bar has, in their order.
};

} // namespace fusescope::analysis
