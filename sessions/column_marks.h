#pragma once

#include "core/support/table.h"

/// What sessions/tables.h says of a column besides its name.
namespace fusescope::sessions::format {

/// Marks a column that holds the Id of a row, or a list of them.
struct Reference {
    enum Rule {
        Required,
        Optional, ///< 0 is allowed, and stored as NULL.
        Earlier,  ///< Optional, and before the row that holds it.
    };
    Rule rule;
    Id rows;
};

template <class Rows>
Reference required(const Rows& table) {
    return {Reference::Required, table.size()};
}
template <class Rows>
Reference optional(const Rows& table) {
    return {Reference::Optional, table.size()};
}
inline constexpr Reference earlier{Reference::Earlier, 0};

/// Marks a graph, which is stored as spans of consecutive rows of this many.
struct Spans {
    Id rows;
};

/// About two years in nanoseconds, which leaves room to add and subtract times.
inline constexpr std::int64_t maxMagnitude = std::int64_t{1} << 56;

/// Marks a time or a count, which cannot be negative.
struct Amount {};
/// Marks one that can.
struct Signed {};

/// Marks one of several columns that share a field: the one that holds it in this row. The others are empty.
struct When {
    bool holds;
};

} // namespace fusescope::sessions::format
