#pragma once

#include "core/run/trace.h"

/// Of the trace that torch.profiler wrote for one of the calls that Fusescope watched.
namespace fusescope::importers {

/// By id: whether an event comes of Fusescope's own work for the profiler, and not of the program's.
std::vector<bool> profilersEvents(const run::Trace& trace);

/// Kineto tells only its log when CUPTI fails or drops records, so this holds the launches against the
/// kernels.
struct Losses {
    bool hasNoCupti = false; ///< Not even Fusescope's own first launch was recorded.
    std::int64_t launches = 0;
    std::int64_t lost = 0;
};

/// `isOwn` is from profilersEvents(). Launches after `until` are not the call's.
Losses lossesIn(const run::Trace& trace, const std::vector<bool>& isOwn, std::int64_t until);

} // namespace fusescope::importers
