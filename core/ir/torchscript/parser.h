#pragma once

#include "core/ir/program.h"

#include <functional>

/// Reads printed graphs and `PYTORCH_JIT_LOG_LEVEL` logs: see docs/importing.md.
namespace fusescope::ir {

inline constexpr int maxTextNesting = 500;
inline constexpr int maxTextGraphs = 20'000;

struct ParsedText {
    Program program; ///< It has at least one pass.
    bool isLog = false;
    std::vector<std::string> warnings; ///< What could not be read, and on which line.
};

/// Whether this start of a text has a graph, a node or a line of the log in it.
bool looksLikeIrText(std::string_view text);

/// Throws a UserError whose message is a clause, such as "line 7: %x is not defined". `progress` is told the
/// share that is done, and may throw to stop.
ParsedText parseText(std::string text, const std::function<void(double)>& progress = {});

} // namespace fusescope::ir
