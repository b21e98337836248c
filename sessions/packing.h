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

template <class Row>
concept Packable = std::is_same_v<Row, run::Event> || std::is_same_v<Row, run::MemorySample>;

template <Packable Row>
constexpr const char* packedName = std::is_same_v<Row, run::Event> ? "events" : "memory_samples";

/// False if its times or sizes lie too far apart for that.
bool canPack(const run::Trace& trace);
void createPacked(SQLite::Database& database);
template <Packable Row>
void writePacked(SQLite::Database& database, Id run, const run::LongTable<Row>& rows);

/// Throws UserError if it is packed, and lacks a column for that.
bool isPacked(SQLite::Database& database);
/// The number of rows, and each page's stretch. This and the next throw UserError.
template <Packable Row>
std::pair<Id, std::vector<run::Stretch>> stretchesOf(SQLite::Database& database, Id run, Allowance& left);
template <Packable Row>
std::vector<Row> readPackedPage(SQLite::Database& database, Id run, Id page, Allowance& left);

} // namespace fusescope::sessions::format
