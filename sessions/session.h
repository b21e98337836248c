#pragma once

#include "core/run/run.h"
#include "core/run/spellings.h"

#include <filesystem>
#include <memory>
#include <optional>

/// The session file: see docs/session-format.md. Everything here throws UserError.
namespace fusescope::sessions {

inline constexpr int formatVersion = 2;
inline constexpr int applicationId = 0x46534350; // "FSCP"
/// Blocks, modules, plans, Python frames or events nested deeper than this are refused.
inline constexpr int maxNesting = 1000;

struct Session {
    std::vector<run::Run> runs;
    bool operator==(const Session&) const = default;
};

/// A run whose events are not in its trace, since they may be too many to hold.
struct StreamedRun {
    run::Run run;
    std::int64_t mostEvents = 0;
    /// Gives the events in the order of their ids, once, and may add rows to the run's other tables.
    std::function<void(run::Run&, const run::EventSink&)> pour;

    /// With its events.
    run::Run whole() && {
        pour(run, [this](const run::Event& event) { run.trace.events.add(event); });
        return std::move(run);
    }
};

/// Reads any released format, and never writes to the file. With `bytes`, reads those, and `path` only names
/// them. The result has at least one run, and has passed validate().
Session readSession(const std::filesystem::path& path, std::optional<std::string> bytes = {});

/// Checks that every Id names a row or is an allowed 0, that parents and origins are earlier rows, that
/// graphs nest properly and that nothing ends before it starts.
void validate(const run::Run& run);

/// Straight to that path. For a user's file, see importers::saveSession().
void writeSession(const Session& session, const std::filesystem::path& path);
/// Returns how many events each run had.
std::vector<Id> writeSession(std::vector<StreamedRun>& runs, const std::filesystem::path& path);
/// What writeSession() would put in a file.
std::string sessionBytes(const Session& session);

/// Writes one run as it grows. If the process dies, the file keeps the last commit.
class SessionWriter {
public:
    /// Replaces any file at `path`.
    explicit SessionWriter(const std::filesystem::path& path);
    ~SessionWriter();

    /// In one transaction, appends the rows added since the last commit and replaces the run's own fields,
    /// its environment, plans and guards. Changes to other rows that were already committed are not written.
    void commit(const run::Run& run);

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// Makes a SessionWriter's file whole after its process has ended, and records how the run ended unless
/// the writer did. Returns false if nothing was ever committed.
bool recoverSession(const std::filesystem::path& path, run::Outcome outcome, const std::string& error,
                    ir::NodeId failedNode);

} // namespace fusescope::sessions
