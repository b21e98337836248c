#pragma once

#include "core/analysis/sums/durations.h"
#include "core/analysis/sums/scope.h"

#include <array>
#include <optional>
#include <unordered_map>

namespace fusescope::analysis {

enum class Subject {
    Kernels,  ///< Kernels, copies and memsets, by name.
    Ops,      ///< By name.
    Nodes,    ///< By node.
    ApiCalls, ///< By name.
};

inline constexpr std::size_t subjectCount = 4;

/// The events of one name or node. Those that cross an end of the scope's range count with their part in it.
/// One inside another of its own name or node is a part of that one, and does not count again.
struct Statistics {
    run::EventKind kind = run::EventKind::Op;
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

std::optional<Subject> subjectOf(run::EventKind kind);
inline bool isOf(Subject subject, const run::Event& event) {
    return subjectOf(event.kind) == subject;
}

/// Takes the events of one scope.
class StatisticsMeter {
public:
    explicit StatisticsMeter(const run::Trace& trace) : trace_(trace) {}
    void add(const Seen& seen, const Scope& scope);
    /// By Subject, each with the largest self time first.
    std::array<std::vector<Statistics>, subjectCount> finish();

private:
    struct Entry {
        explicit Entry(const run::Trace& trace) : times(trace) {}
        Statistics row;
        Durations times;
        run::EventId lastWork = 0; ///< Keeps an op that calls itself from counting a kernel twice.
    };
    Entry& entryOf(Subject subject, const run::Event& event);
    void takeFromEnclosing(Subject subject, const Seen& seen, std::int64_t time);

    const run::Trace& trace_;
    std::array<std::unordered_map<Id, Entry>, subjectCount> entries_;
};

} // namespace fusescope::analysis
