#pragma once

#include "core/support/atomic_file.h"
#include "sessions/session.h"

#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace fusescope::importers {

enum class OutputKind {
    Session,
    Bundle,
    Markdown,
    Reproducer,
    Page,
    ChromeTrace,
    Events,
    Table,
    Svg,
    Dot,
    Png,
    KernelSource,
    Array,
    Program,
    Baseline
};

/// A file that is about to be written.
struct Output {
    std::filesystem::path path;
    OutputKind kind;
    std::vector<std::filesystem::path> inputs; ///< What the same command reads.
    /// The texts of notes that are not lost with the old file: the new one or its source has them, or the
    /// user has just edited them away.
    std::set<std::string> notesAccountedFor;
};

std::set<std::string> notesIn(const sessions::Session& session);

/// The one rule for every file that Fusescope writes. It may take the place of nothing, of an empty file, or
/// of an earlier file of its own kind, but never of an input, a read-only file or a user's notes. Throws
/// UserError.
void requireReplaceable(const Output& output);

/// A PartialFile that keeps to that rule.
struct OutputFile : PartialFile {
    explicit OutputFile(const Output& output)
        : PartialFile(output.path, [output] { requireReplaceable(output); }) {}
};

/// A failure, or an exception from `write`, leaves an existing file as it was.
void writeAtomically(const Output& output, const std::function<void(std::ostream&)>& write);

/// Straight to that path, with the sums that a large session caches.
void writeWithSums(const sessions::Session& session, const std::filesystem::path& path);

/// A file with notes is replaced only if the session has them too, or they are among `notesEditedAway`.
void saveSession(const sessions::Session& session, const std::filesystem::path& path,
                 std::set<std::string> notesEditedAway = {});

} // namespace fusescope::importers
