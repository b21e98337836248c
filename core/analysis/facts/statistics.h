#pragma once

#include "core/analysis/facts/scope.h"

namespace fusescope::analysis {

enum class Subject {
    Kernels,  ///< Kernels, copies and memsets, by name.
    Ops,      ///< By name.
    Nodes,    ///< By node.
    ApiCalls, ///< By name.
};

/// The events of one name or node. Those that cross an end of the scope's range count with their part in it.
/// One inside another of its own name or node is a part of that one, and does not count again.
struct Statistics {
    run::NameId name = 0;
    ir::NodeId node = 0; ///< For Subject::Nodes.
    run::EventId longest = 0;
    std::int64_t count = 0;
    std::int64_t totalNs = 0;
    std::int64_t selfNs = 0; ///< Without the same subject's events, and the executor's phases, inside them.
    std::int64_t gpuNs = 0;  ///< The GPU work launched inside them, at any depth.
    std::int64_t medianNs = 0;
    std::int64_t p95Ns = 0; ///< Percentiles are by nearest rank.
    std::int64_t p99Ns = 0;
    std::int64_t maxNs = 0;
    double share = 0; ///< Of all rows' self time.

    std::int64_t meanNs() const { return totalNs / count; }
};

bool isOf(Subject subject, const run::Event& event);
/// Largest self time first.
std::vector<Statistics> statistics(const run::Trace& trace, Subject subject, const Scope& scope = {});

} // namespace fusescope::analysis
