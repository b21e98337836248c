#pragma once

#include "core/run/trace.h"

#include <atomic>
#include <string_view>
#include <unordered_map>

namespace fusescope::profiler {

/// One thread's events of the current call, kept as cheaply as possible until the call ends. Times are ticks.
class ThreadLog {
public:
    struct Entry {
        std::int64_t start = 0;
        std::int64_t end = 0;
        int parent = -1; ///< An index in `entries`.
        ir::NodeId node = 0;
        int name = -1; ///< An index in `names`. Nodes have none.
        run::EventKind kind = run::EventKind::Op;
        std::int8_t depth = 0;
    };

    ThreadLog();

    // Only a fork that outlives its call ever contends, so spinning costs less than a mutex. The main
    // thread is the one that ends calls, so its own log needs no lock.
    void lock() {
        while (!isMain && busy_.test_and_set(std::memory_order_acquire)) {
        }
    }
    void unlock() { busy_.clear(std::memory_order_release); }

    /// Returns its index. An entry without a node takes its parent's.
    int open(Entry entry);
    /// Gives the innermost open entry this node, if it has none.
    void claimInnermost(ir::NodeId node) {
        if (!open_.empty() && entries[open_.back()].node == 0)
            entries[open_.back()].node = node;
    }
    /// Closes the nodes on top of the stack that are `depth` or deeper. Returns the outermost of them, or 0.
    ir::NodeId closeNodes(int depth, std::int64_t time);
    /// Closes the innermost op or phase, and any nodes inside it.
    void closeScope(std::int64_t time);
    void closeAll(std::int64_t time);
    int nameIndex(const char* name);

    const std::int64_t threadId;
    const bool isMain;
    std::vector<Entry> entries;
    std::deque<std::string> names;
    std::vector<run::MemorySample> memory;
    int phases = 0;                 ///< How many phases are open.
    int unrecordedOps = 0;          ///< How many open ops were not logged.
    std::int64_t dropped = 0;       ///< Events over the limit.
    std::vector<run::EventId> kept; ///< What each entry of earlier calls became, for the GPU's tokens.
    std::uint64_t tokenBase = 0;

private:
    void closeTop(std::int64_t time);

    std::atomic_flag busy_;
    std::vector<int> open_;
    std::unordered_map<std::string_view, int> nameIndexes_;
    /// Entries of that, by the address that the name was last given at: a guess that spares hashing it.
    std::array<std::pair<const char*, int>, 256> recentNames_{};
};

// These run for every op, and are here to be inlined.

inline int ThreadLog::open(Entry entry) {
    if (!open_.empty()) {
        entry.parent = open_.back();
        if (entry.node == 0)
            entry.node = entries[entry.parent].node;
    }
    entries.push_back(entry);
    return open_.emplace_back(static_cast<int>(entries.size()) - 1);
}

inline ir::NodeId ThreadLog::closeNodes(int depth, std::int64_t time) {
    ir::NodeId closed = 0;
    while (!open_.empty()) {
        const Entry& top = entries[open_.back()];
        if (top.kind != run::EventKind::Node || top.depth < depth)
            break;
        closed = top.node;
        closeTop(time);
    }
    return closed;
}

inline void ThreadLog::closeScope(std::int64_t time) {
    closeNodes(0, time);
    if (!open_.empty())
        closeTop(time);
}

inline void ThreadLog::closeTop(std::int64_t time) {
    Entry& top = entries[open_.back()];
    top.end = std::max(time, top.start);
    open_.pop_back();
}

} // namespace fusescope::profiler
