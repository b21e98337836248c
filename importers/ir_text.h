#pragma once

#include "importers/import.h"

/// IR text and JIT logs, which importTraces() also takes as files. Everything here throws UserError.
namespace fusescope::importers {

/// For one text, unpacked.
inline constexpr std::int64_t maxTextBytes = 500'000'000;

/// In place of a file's name, IR text from standard input.
inline constexpr std::string_view standardInput = "-";

/// A run with graphs and no calls, from text that was pasted.
sessions::Session importText(std::string text, const ImportProgress& progress = {});

} // namespace fusescope::importers
