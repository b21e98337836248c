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

struct Session {
    std::vector<run::Run> runs;
    bool operator==(const Session&) const = default;
};

/// Reads any released format, and never writes to the file. The result has at least one run, and has passed
/// validate(). If the runs areLong(), their events stay in the file, which is held open, and are checked as
/// they are read. Errors call the file `shownAs`, if that is given.
Session readSession(const std::filesystem::path& path, const std::filesystem::path& shownAs = {});

/// Checks that every Id names a row or is an allowed 0, that parents and origins are earlier rows, that
/// graphs nest properly and that nothing ends before it starts.
void validate(const run::Run& run);

/// Straight to that path. For a user's file, see importers::saveSession(). If the runs areLong(), it stores
/// the sums that they have by then: see analysis::prepareSums().
void writeSession(const Session& session, const std::filesystem::path& path);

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
