#pragma once

#include "core/run/trace.h"
#include "sessions/fields.h"

#include <SQLiteCpp/Database.h>
#include <functional>
#include <vector>

namespace fusescope::sessions::format {

/// In a large session, `events` and `memory_samples` are views of packed tables.
///
/// Rows are packed 64 to a block. The block notes each column's least value and how many bits the rest need,
/// and a row is those bits end to end. An end is counted from its start, and a parent back from its child, so
/// that both are small. The bits are stored seven to a byte, since plain SQL can then read a byte as a
/// character.

inline constexpr std::int64_t leastRowsToPack = 20'000;
/// Blocks are found by the stretches that they make up.
inline constexpr Id stretchRows = 4096;

template <class Row>
concept Packable = std::is_same_v<Row, run::Event> || std::is_same_v<Row, run::MemorySample>;

/// Consecutive rows, with the times and the calls that they reach.
struct Stretch {
    Id first = 0;
    std::int64_t start = INT64_MAX;
    std::int64_t end = INT64_MIN;
    run::CallId firstCall = 0;
    run::CallId lastCall = 0;
};

/// False if its times or sizes lie too far apart for that.
bool canPack(const run::Trace& trace);
void createPacked(SQLite::Database& database);
/// `before` is the number of rows already written, which must be whole stretches.
template <Packable Row>
void writePacked(SQLite::Database& database, Id run, Id before, const Table<Row>& rows);

bool isPacked(SQLite::Database& database);
std::vector<Stretch> stretchesOf(SQLite::Database& database, Id run, const char* table, Allowance& left);
/// Visits the blocks that start with these ids, row by row. Throws UserError.
template <Packable Row>
void readPacked(SQLite::Database& database, Id run, Id first, Id last, Allowance& left,
                const std::function<void(Id, const Row&)>& visit);

} // namespace fusescope::sessions::format
