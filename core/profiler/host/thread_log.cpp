#include "core/profiler/host/thread_log.h"

#include <unistd.h>

namespace fusescope::profiler {

ThreadLog::ThreadLog() : threadId(gettid()) {}

int ThreadLog::open(Entry entry) {
    if (!open_.empty()) {
        entry.parent = open_.back();
        if (entry.node == 0)
            entry.node = entries[entry.parent].node;
    }
    entries.push_back(entry);
    return open_.emplace_back(static_cast<int>(entries.size()) - 1);
}

ir::NodeId ThreadLog::closeNodes(int depth, std::int64_t time) {
    ir::NodeId closed = 0;
    while (!open_.empty()) {
        const Entry& top = entries[open_.back()];
        if (top.kind != EventKind::Node || top.depth < depth)
            break;
        closed = top.node;
        closeTop(time);
    }
    return closed;
}

void ThreadLog::closeScope(std::int64_t time) {
    closeNodes(0, time);
    if (!open_.empty())
        closeTop(time);
}

void ThreadLog::closeAll(std::int64_t time) {
    while (!open_.empty())
        closeTop(time);
}

void ThreadLog::closeTop(std::int64_t time) {
    Entry& top = entries[open_.back()];
    top.end = std::max(time, top.start);
    open_.pop_back();
}

int ThreadLog::nameIndex(std::string_view name) {
    if (const auto known = nameIndexes_.find(name); known != nameIndexes_.end())
        return known->second;
    const int index = static_cast<int>(names.size());
    nameIndexes_.emplace(names.emplace_back(name), index);
    return index;
}

} // namespace fusescope::profiler
