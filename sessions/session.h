#pragma once

#include "core/profiler/run.h"

#include <filesystem>
#include <memory>
#include <set>

/// The session file: see docs/session-format.md. Everything here throws UserError.
namespace fusescope::sessions {

inline constexpr int formatVersion = 1;
inline constexpr int applicationId = 0x46534350; // "FSCP"
/// Blocks, modules, plans, Python frames or events nested deeper than this are refused.
inline constexpr int maxNesting = 1000;

struct Session {
    std::vector<profiler::Run> runs;
    bool operator==(const Session&) const = default;
};

/// Never writes to the file. The result has at least one run, and has passed validate().
Session readSession(const std::filesystem::path& path);

/// Checks that every Id names a row or is an allowed 0, that parents and origins are earlier rows, that
/// graphs nest properly and that nothing ends before it starts.
void validate(const profiler::Run& run);

/// A failure leaves an existing file as it was. One with notes is replaced only if the session has them too,
/// or they are among `notesEditedAway`.
void writeSession(const Session& session, const std::filesystem::path& path,
                  std::set<std::string> notesEditedAway = {});

/// Writes one run as it grows. If the process dies, the file keeps the last commit.
class SessionWriter {
public:
    /// Replaces any file at `path`.
    explicit SessionWriter(const std::filesystem::path& path);
    ~SessionWriter();

    /// In one transaction, appends the rows added since the last commit and replaces the run's own fields,
    /// its environment, plans and guards. Changes to other rows that were already committed are not written.
    void commit(const profiler::Run& run);

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// Makes a SessionWriter's file whole after its process has ended, and records how the run ended unless
/// the writer did. Returns false if nothing was ever committed.
bool recoverSession(const std::filesystem::path& path, profiler::Outcome outcome, const std::string& error,
                    ir::NodeId failedNode);

/// As sessions and reports spell them: "preview", "timed-out", "kernel".
std::string_view nameOf(profiler::Device device);
std::string_view nameOf(profiler::Outcome outcome);
std::string_view nameOf(profiler::EventKind kind);

} // namespace fusescope::sessions
