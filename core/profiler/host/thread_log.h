#pragma once

#include "core/profiler/trace.h"

#include <atomic>
#include <string_view>
#include <unordered_map>

namespace fusescope::profiler {

/// One thread's events of the current call, kept as cheaply as possible until the call ends.
class ThreadLog {
public:
    struct Entry {
        std::int64_t start = 0;
        std::int64_t end = 0;
        int parent = -1; ///< An index in `entries`.
        ir::NodeId node = 0;
        int name = -1; ///< An index in `names`. Nodes have none.
        EventKind kind = EventKind::Op;
        std::int8_t depth = 0;
    };

    ThreadLog();

    // Only a fork that outlives its call ever contends, so spinning costs less than a mutex.
    void lock() {
        while (busy_.test_and_set(std::memory_order_acquire)) {
        }
    }
    void unlock() { busy_.clear(std::memory_order_release); }

    /// Returns its index. An entry without a node takes its parent's.
    int open(Entry entry);
    /// Closes the nodes on top of the stack that are `depth` or deeper. Returns the outermost of them, or 0.
    ir::NodeId closeNodes(int depth, std::int64_t time);
    /// Closes the innermost op or phase, and any nodes inside it.
    void closeScope(std::int64_t time);
    void closeAll(std::int64_t time);
    int nameIndex(std::string_view name);

    const std::int64_t threadId;
    std::vector<Entry> entries;
    std::deque<std::string> names;
    std::vector<MemorySample> memory;
    int phases = 0;            ///< How many phases are open.
    int unrecordedOps = 0;     ///< How many open ops were not logged.
    std::int64_t dropped = 0;  ///< Events over the limit.
    std::vector<EventId> kept; ///< What each entry of earlier calls became, for the GPU's tokens.
    std::uint64_t tokenBase = 0;

private:
    void closeTop(std::int64_t time);

    std::atomic_flag busy_;
    std::vector<int> open_;
    std::unordered_map<std::string_view, int> nameIndexes_;
};

} // namespace fusescope::profiler
