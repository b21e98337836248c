#pragma once

#include "core/run/run.h"
#include "core/support/error.h"
#include "importers/event_sorter.h"
#include "importers/memory_replay.h"
#include "importers/op_tracer.h"

#include <map>

namespace fusescope::importers {

struct EmptyTrace : UserError {
    EmptyTrace()
        : UserError(
              "it holds no ops, kernels or ranges. Check that the profiler was running while the model ran") {
    }
};

/// A size in a trace is cut to this.
inline constexpr std::int64_t maxTraceBytesInUse = std::int64_t{1} << 50;

/// A trace's events, which are nested and tied to their launches without ever being in memory together.
///
/// Host events are sorted by thread and time, so that a stack of the open ones gives each its parent. API
/// calls and GPU work are then sorted together by correlation, which puts each call just before its work.
/// Last, the work is sorted by stream and time.
class LooseEvents {
public:
    /// Throws UserError past the limit. All events of a thread must say the same of whether it is autograd's.
    void add(const profiler::LooseEvent& loose, bool onAutogradThread);
    void addMemory(const MemoryEvent& event);
    std::int64_t size() const { return size_; }
    std::int64_t memorySamples() const { return memorySamples_; }

    /// Decides which days are the trace's: a profiler sometimes gives an event the time 0, decades before the
    /// others. Returns the first start that is kept. There must be events.
    std::int64_t settleTimes();
    bool isStray(std::int64_t start, std::int64_t end) const;

    /// Gives every event its parent and its call, and `sink` takes them in the order of their ids. It adds to
    /// the run's launches and warnings. Call once, when the run has its calls.
    void pour(run::Run& run, std::int64_t origin, OpRecords* ops, Spool<run::Event>& sink);
    /// In order of time, each with the total in use. Returns the blocks of the GPUs, or else the host's.
    profiler::MemoryLog pourMemory(std::int64_t origin, Spool<run::MemorySample>& sink);

private:
    struct Day {
        std::int64_t events = 0;
        std::int64_t firstStart = INT64_MAX;
    };

    /// Returns false for a stray.
    bool rebase(run::Event& event, std::int64_t origin);
    void pourHostEvents(run::Run& run, std::int64_t origin, Spool<run::Event>& sink);
    void pourGpuWork(run::Trace& trace, std::int64_t origin, Spool<run::Event>& sink);

    EventSorter host_{EventSorter::Order::Nesting};
    EventSorter backward_{EventSorter::Order::Nesting}; ///< Autograd's threads, which are poured last.
    EventSorter correlated_{EventSorter::Order::Correlation};
    EventSorter memory_{EventSorter::Order::Nesting};
    std::shared_ptr<ScratchFile> scratch_;
    std::optional<Spool<MemoryEvent>> memoryEvents_;
    std::optional<OpTracer> tracer_; ///< Only while it pours.
    std::int64_t memorySamples_ = 0;
    std::map<std::int64_t, Day> days_;
    std::int64_t typicalDay_ = 0;
    std::int64_t size_ = 0;
    std::int64_t strays_ = 0;
    bool hasApiCalls_ = false;
};

} // namespace fusescope::importers
