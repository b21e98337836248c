#pragma once

#include "core/run/trace.h"
#include "sessions/log/call_record.h"

#include <filesystem>
#include <mutex>

namespace fusescope::sessions {

/// The file is mapped into memory, so that a call costs no system call, and a kill loses none.
class CallFile {
public:
    struct Slot {
        run::CallId call = 0;
        std::shared_ptr<CallRecord> record; ///< It keeps its page mapped.
    };

    explicit CallFile(std::filesystem::path path) : path_(std::move(path)) {}

    /// Starts a call now. Thread-safe. Throws std::system_error.
    Slot add(Id inputs);

private:
    std::filesystem::path path_;
    std::mutex mutex_;
    std::shared_ptr<CallRecord> page_;
    run::CallId count_ = 0;
};

std::int64_t unixNs();

std::vector<CallRecord> readCalls(const std::filesystem::path& path);
/// Without reading them all.
std::int64_t countCalls(const std::filesystem::path& path);

} // namespace fusescope::sessions
