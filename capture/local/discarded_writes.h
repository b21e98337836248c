#pragma once

#include <filesystem>
#include <vector>

namespace fusescope::capture {

/// From here on, this process and all that it starts can change no file outside the `kept` folders. The first
/// of those is a scratch folder. The kernel enforces this, so it holds for any program in any language.
///
/// Where a mount namespace can be had, other folders get a copy-on-write view, so that a program's writes
/// seem to succeed. Elsewhere, as in most containers, Landlock refuses them. Throws UserError if there is
/// neither. The process must have one thread.
void discardWrites(const std::vector<std::filesystem::path>& kept);

} // namespace fusescope::capture
