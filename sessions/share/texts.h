#pragma once

#include <string_view>

namespace fusescope::sessions {

/// The text of repro.py, embedded by the build.
extern const std::string_view reproScript;
/// library_words.txt, which scripts/public_words.py writes.
extern const std::string_view libraryWords;

} // namespace fusescope::sessions
