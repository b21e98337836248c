#pragma once

#include <filesystem>
#include <vector>

namespace fusescope::importers {

/// A bundle is a Session: readSession() takes either.
enum class FileKind {
    TorchScript,
    Python,
    Exported,
    Session,
    PytorchTrace,
    NsightExport,
    IrText,
    TorchTrace,
    Counters,
    MemorySnapshot,
    FlightDump
};

inline bool isModel(FileKind kind) {
    return kind < FileKind::Session;
}

/// Python is known by its name, as in "model.py:Net". The rest is decided by content, of which it reads
/// little unless it is text. For anything else it throws a
/// UserError that says what the file is and how to get one that works.
FileKind identify(const std::filesystem::path& path);

/// Whether this text, with no space before it, is the start of a profiler's JSON.
bool startsAsTrace(std::string_view text);

/// Also throws for a file of another kind, naming the command that takes it.
void requireKind(const std::filesystem::path& path, FileKind wanted);
FileKind requireModel(const std::filesystem::path& path);

/// A folder's files named `*.json` or `*.json.gz`, or else its flight recorder dumps, or else its sessions.
/// None for a file, or a folder with a TORCH_TRACE log.
std::vector<std::filesystem::path> tracesIn(const std::filesystem::path& folder);

} // namespace fusescope::importers
