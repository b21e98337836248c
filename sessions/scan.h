#pragma once

#include <SQLiteCpp/Database.h>

#include <functional>

struct sqlite3_value;

/// This uses SQLite's C interface, which is twice as fast as the wrapper. It passes on what `visit` throws.
namespace fusescope::sessions::format {

using RowVisitor = std::function<void(sqlite3_value** cells)>;

void forEachRow(SQLite::Database& database, const std::string& sql, const RowVisitor& visit);

} // namespace fusescope::sessions::format
