#pragma once

#include "sessions/import/import.h"

/// IR text and JIT logs, which importTraces() also takes as files. Everything here throws UserError.
namespace fusescope::sessions {

/// For one text, unpacked.
inline constexpr std::int64_t maxTextBytes = 500'000'000;

/// In place of a file's name, IR text from standard input.
inline constexpr std::string_view standardInput = "-";

/// Whether a file that starts with these bytes is IR text or a log, in UTF-8 or UTF-16.
bool startsAsIrText(std::string_view head);

/// A run with graphs and no calls, from text that was pasted.
Session importText(std::string text, const ImportProgress& progress = {});

} // namespace fusescope::sessions
