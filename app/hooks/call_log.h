#pragma once

#include "sessions/log/call_file.h"

#include <thread>
#include <unordered_map>

namespace fusescope::hooks {

/// The calls of one of python/fusescope/log.py's logs.
class CallLog {
public:
    using Slot = sessions::CallFile::Slot;

    explicit CallLog(const std::string& path) : file_(path) {}

    /// Throws std::system_error.
    Slot begin(Id inputs) {
        const std::lock_guard lock(mutex_);
        return latest_ = byThread_[std::this_thread::get_id()] = file_.add(inputs);
    }
    /// What a thread does between calls, such as a backward pass, belongs to the call before.
    Slot current() {
        const std::lock_guard lock(mutex_);
        const auto own = byThread_.find(std::this_thread::get_id());
        return own != byThread_.end() ? own->second : latest_;
    }

private:
    sessions::CallFile file_;
    std::mutex mutex_;
    Slot latest_;
    std::unordered_map<std::thread::id, Slot> byThread_;
};

} // namespace fusescope::hooks
