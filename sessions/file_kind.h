#pragma once

#include <filesystem>

namespace fusescope::sessions {

/// A bundle is a Session: readSession() takes either.
enum class FileKind { Model, Session, PytorchTrace, NsightExport, IrText };

/// Decides by content, never by name, and reads little. For anything else it throws a UserError that says
/// what the file is and how to get one that works.
FileKind identify(const std::filesystem::path& path);

/// Also throws for a file of another kind, naming the command that takes it.
void requireKind(const std::filesystem::path& path, FileKind wanted);

} // namespace fusescope::sessions
