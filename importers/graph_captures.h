#pragma once

#include "core/run/trace.h"

#include <span>

namespace fusescope::importers {

/// The ops that ran while a CUDA graph was captured. Its replays show their kernels and nothing else.
struct CapturedGraph {
    std::int64_t start = 0;
    std::int64_t end = INT64_MAX;
    std::int64_t tokens = 0; ///< The most that it takes, where a server says so: "capture_32_FULL".
    /// When each launch was made, and its node or 0.
    std::vector<std::pair<std::int64_t, ir::NodeId>> launches;
};

/// A trace's captures, for the replays in another trace.
struct GraphCaptures {
    ir::Program program;
    std::vector<CapturedGraph> graphs;
    bool wereReplayed = false;
};

/// The graph that a replay of work with these names, in order, must be of. Null if none fits, or several do
/// that differ. `tokens` are those of the replay's step, or 0.
const CapturedGraph* graphReplayed(const ir::Program& program, std::span<const CapturedGraph> graphs,
                                   std::span<const std::string_view> work, std::int64_t tokens);

} // namespace fusescope::importers
