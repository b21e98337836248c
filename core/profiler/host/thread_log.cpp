#include "core/profiler/host/thread_log.h"

#include "core/support/thread_id.h"

#include <cstring>
#include <unistd.h>

namespace fusescope::profiler {

ThreadLog::ThreadLog() : threadId(systemThreadId()), isMain(threadId == getpid()) {}

void ThreadLog::closeAll(std::int64_t time) {
    while (!open_.empty())
        closeTop(time);
}

int ThreadLog::nameIndex(const char* name) {
    auto& recent = recentNames_[reinterpret_cast<std::uintptr_t>(name) * 0x9e3779b97f4a7c15U >> 56];
    if (recent.first != nullptr && std::strcmp(recent.first, name) == 0)
        return recent.second;
    auto known = nameIndexes_.find(name);
    if (known == nameIndexes_.end())
        known = nameIndexes_.emplace(names.emplace_back(name), static_cast<int>(nameIndexes_.size())).first;
    recent = {known->first.data(), known->second};
    return recent.second;
}

} // namespace fusescope::profiler
