#pragma once

#include "core/analysis/common/finding.h"

#include <span>

namespace fusescope::analysis {

/// One thing in which a job's ranks are not all alike.
struct Divergence {
    /// The ranks that agree.
    struct Side {
        std::vector<int> ranks;
        std::string what; ///< A clause in the past tense.
    };

    std::string
        kind; ///< "compilation", "graph", "shapes", "cache", "schedule", "estimate", "order" or "collective"
    std::string subject; ///< "the graph of forward (0/1)"
    std::string source;
    std::vector<Side> sides; ///< The largest first.
};

/// The first of each kind, in the order in which they came about.
std::vector<Divergence> findDivergences(std::span<const run::Run> runs);
/// Of the first. There must be one.
Finding findingOf(const std::vector<Divergence>& divergences);

} // namespace fusescope::analysis
