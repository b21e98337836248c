#pragma once

#include "core/run/range_roles.h"
#include "sessions/log/mapped_records.h"

#include <algorithm>
#include <chrono>
#include <forward_list>
#include <memory>
#include <mutex>
#include <thread>

namespace fusescope::record {

/// The ranges (ops, record_function blocks) that began under a profiler and have not ended.
///
/// As a range ends, PyTorch writes into the memory of the profiler that it began under, which is freed if
/// that has stopped. It refrains only if its thread has no profiler by then. The recorder changes profilers
/// at calls, and those are often inside a range, such as DistributedDataParallel's. So ranges are ended early
/// here, after which their real end does nothing. A task that was forked to another thread keeps the profiler
/// that it inherited, and its ranges cannot be ended for it, so it is held back between two of them.
///
/// The parameters are at::RecordFunction and at::ObserverContext. The Python recorder, which is built without
/// LibTorch, has types of its own for them.
template <class Range, class Context>
class OpenRanges {
public:
    using End = void (*)(Range&);

    /// This and ended() make an at::RecordFunctionCallback, which must be added before the profiler's own.
    static std::unique_ptr<Context> begun(const Range& range) {
        std::unique_lock lock(all().mutex);
        if (all().enable != nullptr && ++all().begun > run::mostRangesInTimeline) {
            all().cutAt = all().cutAt != 0 ? all().cutAt : sessions::unixNs();
            all().enable(false);
        }
        while (all().isHolding && !here.hasOwnProfiler && std::ranges::none_of(all().open, isHere))
            pause(lock);
        all().open.push_front({const_cast<Range*>(&range), &here, !here.hasOwnProfiler});
        return nullptr;
    }

    /// An asynchronous range ends on another thread than its own.
    static void ended(const Range& range, Context* /*context*/) {
        const std::lock_guard lock(all().mutex);
        all().open.remove_if([&](const Open& each) { return each.range == &range; });
    }

    /// A range takes memory until the profiler stops, which it cannot inside an op. So past a limit, ours is
    /// made deaf with at::enableRecordFunction, which this is given as it starts. Null ends that.
    static void limit(void (*enable)(bool)) {
        const std::lock_guard lock(all().mutex);
        if (all().cutAt != 0 && all().enable != nullptr)
            all().enable(true);
        all().enable = enable;
        all().begun = all().cutAt = 0;
    }
    /// When the limit was reached, or 0.
    static std::int64_t cutAt() { return all().cutAt; }
    /// Another step might not fit.
    static bool isFillingUp() { return all().begun > run::mostRangesInTimeline / 8; }

    static void beforeAnyProfilerStarts(End end) {
        here.hasOwnProfiler = true;
        const std::lock_guard lock(all().mutex);
        for (const Open& each : std::forward_list(all().open))
            if (isHere(each))
                end(*each.range);
    }

    /// The program's own profiler is left to stop as it would without us. Returns whether it waited for a
    /// task.
    static bool beforeOursStops(End end) {
        beforeAnyProfilerStarts(end);
        std::unique_lock lock(all().mutex);
        all().isHolding = true;
        int pauses = 0;
        for (; pauses < mostPauses && std::ranges::any_of(all().open, &Open::isOfTask); ++pauses)
            pause(lock);
        return pauses > 0;
    }

    static void afterOursStopped() {
        const std::lock_guard lock(all().mutex);
        all().isHolding = false;
    }

private:
    static constexpr int mostPauses = 10'000;

    struct Thread {
        bool hasOwnProfiler;
    };
    struct Open {
        Range* range;
        const Thread* thread;
        bool isOfTask;
    };
    struct All {
        std::recursive_mutex mutex;   ///< Ending a range leads to ended().
        std::forward_list<Open> open; ///< The innermost first.
        bool isHolding = false;
        void (*enable)(bool) = nullptr;
        std::int64_t begun = 0;
        std::int64_t cutAt = 0;
    };

    /// It is never destroyed, since other threads may still run ops as the program exits.
    static All& all() {
        static All& only = *new All;
        return only;
    }

    static bool isHere(const Open& open) { return open.thread == &here; }

    static void pause(std::unique_lock<std::recursive_mutex>& lock) {
        lock.unlock();
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        lock.lock();
    }

    static inline thread_local Thread here{};
};

} // namespace fusescope::record
