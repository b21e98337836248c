#pragma once

#include "core/ir/program.h"

#include <string_view>

/// Lists are stored as JSON text, which SQLite's json_each() can walk.
namespace fusescope::sessions::format {

/// Defined for the types named at the end of lists.cpp. decode() throws UserError.
template <class List>
struct JsonList {
    static std::string encode(const List& list);
    static List decode(std::string_view text);
};

/// 1, 2, 3, 7 gives "[[1,3],7]".
std::string encodeSpans(const ir::Snapshot& graph);
/// Throws UserError if a span leaves 1..rows, or if there are more than `rows` entries.
ir::Snapshot decodeSpans(std::string_view text, Id rows);

} // namespace fusescope::sessions::format
