#pragma once

#include <SQLiteCpp/Database.h>

#include <functional>

struct sqlite3_value;

/// These use SQLite's C interface, which is twice as fast as the wrapper. Both pass on what `visit` throws.
namespace fusescope::sessions::format {

using RowVisitor = std::function<void(sqlite3_value** cells)>;

void forEachRow(SQLite::Database& database, const std::string& sql, const RowVisitor& visit);

/// The rows of `SELECT columns FROM source` in any order, and a quarter sooner: SQLite hands them to a
/// function, and never has to leave its loop.
void scanRows(SQLite::Database& database, const std::string& columns, const std::string& source,
              const RowVisitor& visit);

} // namespace fusescope::sessions::format
