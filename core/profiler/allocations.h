#pragma once

#include "core/profiler/memory_log.h"
#include "core/run/run.h"

namespace fusescope::profiler {

/// What the program was doing. Weights are those being made, moved or gathered from other ranks, and the
/// workspace is cuBLAS's.
enum class Doing : std::uint8_t { Forward, Backward, Optimizing, Weights, Workspace };

/// Where a block was made or freed, by a stack that was taken then.
struct BlockLabel {
    std::string op;
    ir::LocationId location = 0;
    Doing doing = Doing::Forward;
};

struct LabelledLog {
    MemoryLog log;
    Table<BlockLabel> labels;
    /// On the log's clock, in order. Where there are none, the run's events tell.
    std::vector<run::MemorySpan> backwardPasses;
};

/// Gives each block its op, node, module, line and kind, and makes them the run's allocations. The run must
/// have its steps, calls and events, and its time 0 is `origin` on the log's clock.
void addAllocations(run::Run& run, LabelledLog heard, std::int64_t origin);

/// The bytes in use after each allocation and free in a span, for the timeline.
void addMemorySamples(run::Trace& trace);

} // namespace fusescope::profiler
