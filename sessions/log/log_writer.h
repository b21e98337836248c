#pragma once

#include "core/run/run.h"

#include <filesystem>
#include <mutex>

namespace fusescope::sessions {

/// A span of a compiler's work, on the Unix clock.
struct LoggedPhase {
    std::string name;
    int depth = 0; ///< How many others it is inside.
    run::CallId call = 0;
    std::int64_t thread = 0;
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::int64_t recordingNs = 0; ///< Fusescope's part of it.
};

/// Writes what a recorder inside another program leaves behind, as python/fusescope/log.py does: a folder
/// that only grows, and can be read whenever that program dies. importers/recorded_log.h makes a run of it.
/// It holds:
///
/// - calls.bin: see call_record.h.
/// - call-N.json: the profiler's trace of call N, if it has one, in which "fusescope node ID" marks a node.
/// - call-N.cut: when the recorder began to wait for other threads, if it had to before it ended that trace.
///   What they did from then on would have been beside the next call, and is no part of this one.
/// - log.jsonl: a JSON object on each line, with a "table" of tables.h and some of its columns. It adds a
///   row, or with an "id" changes one. There are also the tables "inputs", "call_errors" and "phases", and
///   "restart", which forgets every call so far.
///
/// It is thread-safe, and throws std::system_error.
class LogWriter {
public:
    explicit LogWriter(const std::filesystem::path& folder);
    ~LogWriter();
    LogWriter(const LogWriter&) = delete;
    LogWriter& operator=(const LogWriter&) = delete;

    /// The run's own fields, its plans and guards, and the rows of its other tables that are new.
    void commit(const run::Run& run);
    void restart();
    Id addInputs(const std::string& text);
    void addError(run::CallId call, const std::string& text);
    void addPhase(const LoggedPhase& phase);
    void addOutcomes(const Table<run::GuardOutcome>& outcomes);

private:
    void append(const std::string& lines) const;

    int file_;
    std::mutex mutex_;
    std::map<std::string_view, Id> written_;
    std::map<std::pair<std::string_view, Id>, std::string> changeable_; ///< As they were last written.
};

} // namespace fusescope::sessions
