#pragma once

#include "core/analysis/facts/remedy.h"
#include "core/run/run.h"

namespace fusescope::analysis {

/// The chain of things, each waiting for the one before, that decides how long a stretch of time takes.
struct CriticalPath {
    /// The GPU's work, and the host's launches and waits with their ops. Sorted.
    std::vector<run::EventId> events;
    std::int64_t computingNs = 0; ///< These five add up to its length.
    std::int64_t communicationNs = 0;
    std::int64_t copiesNs = 0;
    std::int64_t hostNs = 0;
    std::int64_t betweenNs = 0; ///< From a launch or a kernel to the work that follows it.

    std::int64_t lengthNs() const { return computingNs + communicationNs + copiesNs + hostNs + betweenNs; }
    /// "kernels 62%, the host 30%, gaps before kernels 8.0%"
    std::string inWords() const;
};

/// What waits for what on one GPU and on the host that feeds it, so that a stretch of time can be run again
/// with a cause removed.
class Replay {
public:
    /// The host's time from `from` to `to`, with all the work that it launched or that was still to run.
    struct Window {
        std::int64_t from = 0;
        std::int64_t to = 0;
        bool isOfWork = false; ///< It then runs only from the first launch to the end of the last work.
    };

    Replay(const run::Run& run, std::int64_t device, Window window);

    std::int64_t start() const { return tasks_.front().start; }
    /// When the work began that waited longest after its cause.
    std::int64_t endOfLongestGap() const;
    /// With `hostShare` of the host's time between launches.
    std::int64_t lengthNs(const Remedy& remedy = {}, double hostShare = 1) const;
    /// The GPU's time in the work that goes.
    std::int64_t removedNs(const Remedy& remedy) const;
    /// From `notBefore` on.
    CriticalPath criticalPath(std::int64_t notBefore) const;

    /// The host's time outside waits, loading and compiling, and the events that the profiler wrote in it.
    struct HostWork {
        std::int64_t ns = 0;
        std::int64_t ops = 0;
        std::int64_t pythonCalls = 0;
    };
    const HostWork& hostWork() const { return hostWork_; }

private:
    /// A moment on the host, or a piece of the GPU's work.
    struct Task {
        struct Cause {
            std::size_t task = 0;
            std::int64_t delayNs = 0;
        };
        std::int64_t start = 0;
        std::int64_t end = 0;
        run::EventId event = 0;
        run::EventId op = 0;
        run::NameId name = 0; ///< A kernel's, or that of the op around a wait.
        ir::NodeId node = 0;
        std::optional<Part> part; ///< Only the GPU's work has one.
        /// The first is the one that held it up. For a moment, one is always the moment before.
        std::vector<Cause> causes;
        std::int64_t loadingNs = 0; ///< These two are parts of the time since the moment before.
        std::int64_t compilingNs = 0;
    };
    class Builder;

    static double keptOf(const Task& task, const Remedy& remedy);

    std::vector<Task> tasks_; ///< Each comes after its causes.
    HostWork hostWork_;
    bool endsWithWork_;
};

} // namespace fusescope::analysis
