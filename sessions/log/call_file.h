#pragma once

#include "core/run/trace.h"

#include <filesystem>
#include <mutex>

namespace fusescope::sessions {

/// One call in a log's calls.bin, in this machine's byte order. Times are on the Unix clock.
struct CallRecord {
    enum Flag { Profiled = 1, Optimized = 2 };

    std::int64_t start = 0; ///< 0 past the last call.
    std::int64_t end = 0;   ///< 0 until it returns.
    Id inputs = 0;          ///< A row of the log's "inputs".
    std::int32_t groupsRun = 0;
    std::int32_t flags = 0;
    std::int32_t unused = 0;
};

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
