#pragma once

#include "core/run/trace.h"
#include "sessions/log/call_record.h"
#include "sessions/log/mapped_records.h"

#include <mutex>

namespace fusescope::sessions {

/// A log's calls.bin.
class CallFile {
public:
    struct Slot {
        run::CallId call = 0;
        std::shared_ptr<CallRecord> record;
    };

    explicit CallFile(std::string path) : records_(std::move(path)) {}

    /// Starts a call now. Thread-safe. Throws std::system_error.
    Slot add(Id inputs) {
        const std::lock_guard lock(mutex_);
        std::shared_ptr<CallRecord> record = records_.add();
        *record = {.start = unixNs(), .inputs = inputs};
        return {static_cast<run::CallId>(records_.size()), std::move(record)};
    }

private:
    std::mutex mutex_;
    MappedRecords<CallRecord> records_;
};

} // namespace fusescope::sessions
