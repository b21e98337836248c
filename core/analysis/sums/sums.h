#pragma once

#include "core/analysis/sums/gpu_time.h"
#include "core/analysis/sums/statistics.h"
#include "core/analysis/sums/waits.h"

#include <unordered_map>

namespace fusescope::analysis {

/// Some events' number and time, with two of them to point at.
struct Tally {
    std::int64_t count = 0;
    std::int64_t ns = 0;
    run::EventId first = 0;   ///< The one with the lowest id.
    run::EventId longest = 0; ///< Of equals, the one with the lowest id.
    std::int64_t longestNs = 0;

    Tally& operator+=(const Tally& more);
};

/// What sets the events of one row of Sums apart from the others.
struct EventClass {
    run::NameId name = 0;
    ir::NodeId node = 0;
    ir::NodeId graph = 0;    ///< See Seen for this and the flags.
    run::TrackId stream = 0; ///< This and the next two are only for the GPU's work and for blocking calls.
    run::NameId op = 0;
    run::NameId outerOp = 0;
    run::EventKind kind = run::EventKind::Op;
    bool inOp = false; ///< `outerOp` is an op, and not a node's event.
    bool inExecutor = false;
    bool inNode = false;
    bool inMatrixOp = false;
    bool isOuterMatrixOp = false;
    bool isNested = false;   ///< Its parent is of the same kind.
    bool isBlocking = false; ///< An API call that returns once the GPU has caught up.
    bool isWaitOfProgram = false;

    bool onGpu() const { return run::Event{.kind = kind}.onGpu(); }
    bool operator==(const EventClass&) const = default;
};

/// All that the analysis keeps of the events in one Scope. Its size follows the number of names and nodes,
/// and not of events.
struct Sums {
    struct Row : EventClass, Tally {
        run::CallId lastCall = 0;
        /// On the host, for a node's events: without the events inside them and the executor's phases.
        std::int64_t ownNs = 0;
        std::int64_t bytes = 0;        ///< Copied or set.
        std::int64_t inGraphs = 0;     ///< Those that a CUDA graph launched.
        std::int64_t tinyKernels = 0;  ///< Those that fill under a quarter of the GPU's multiprocessors.
        std::int64_t idleBeforeNs = 0; ///< The gaps before them, each cut to the time of its op.
        WaitCost waits;
    };

    /// Largest self time first.
    const std::vector<Statistics>& of(Subject subject) const {
        return statistics.at(static_cast<std::size_t>(subject));
    }

    std::vector<Row> rows; ///< In the order of their first events.
    std::array<std::vector<Statistics>, subjectCount> statistics;
    GpuSummary gpu;
};

/// Takes the events of one scope in the order of the walk.
class Adder {
public:
    /// By NameId, whether an API call of that name blocks. The same for every Adder of a run.
    static std::vector<bool> blockingNames(const run::Trace& trace);
    /// The run and `blocks` must outlive it.
    Adder(const run::Run& run, const std::vector<bool>& blocks, Scope scope);

    /// It ignores those outside its scope.
    void add(const Seen& seen);
    Sums finish();

private:
    struct Hash {
        std::size_t operator()(const EventClass& key) const;
    };
    std::size_t rowOf(const Seen& seen);
    void addWork(const Seen& work, std::size_t at);

    const run::Run& run_;
    const std::vector<bool>& blocks_;
    Scope scope_;
    std::unordered_map<EventClass, std::size_t, Hash> positions_;
    std::vector<Sums::Row> rows_;
    StatisticsMeter statistics_;
    GpuTimeMeter gpu_;
    WaitMeter waits_;
};

/// Reads the scope's events. sumsOver() keeps the answer, and is for scopes that are asked about again.
Sums addUp(const run::Run& run, const Scope& scope);

} // namespace fusescope::analysis
