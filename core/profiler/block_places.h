#pragma once

#include "core/profiler/allocations.h"

namespace fusescope::profiler {

/// A moment on a thread at which a block was made or freed, and what was running there.
struct BlockPlace {
    std::int64_t time = 0;
    std::int32_t thread = 0;
    bool isFree = false;

    Doing doing = Doing::Forward;
    run::NameId op = 0;       ///< The outermost.
    run::NameId function = 0; ///< The outermost of autograd's.
    ir::NodeId node = 0;
    ir::NodeId graph = 0;       ///< The step's node for the compiled graph that was running.
    run::EventId nodeEvent = 0; ///< The innermost.
};

/// Fills the places in from the run's events, and returns the backward passes among those, in order.
std::vector<run::MemorySpan> findAmongEvents(const run::Run& run, std::vector<BlockPlace>& places);

} // namespace fusescope::profiler
