#include "sessions/database.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <SQLiteCpp/Statement.h>
#include <sqlite3.h>

#include <algorithm>

namespace fusescope::sessions::format {
namespace {

constexpr int maxCellBytes = 256'000'000;

std::string uriOf(const std::filesystem::path& path) {
    std::string uri = "file://";
    for (const char letter : std::filesystem::absolute(path).string())
        uri += letter == '%' ? "%25" : letter == '?' ? "%3F" : letter == '#' ? "%23" : std::string(1, letter);
    return uri;
}

SQLite::Database distrusted(SQLite::Database database) {
    sqlite3* handle = database.getHandle();
    sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    for (const int feature :
         {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_ENABLE_TRIGGER})
        sqlite3_db_config(handle, feature, 0, nullptr);
    sqlite3_drop_modules(handle, nullptr);
    sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, maxCellBytes);
    database.exec("PRAGMA cell_size_check = ON");
    return database;
}

} // namespace

SQLite::Database openUntrusted(const std::filesystem::path& path) {
    return distrusted(
        {uriOf(path) + "?immutable=1", SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX});
}

SQLite::Database openForWriting(const std::filesystem::path& path) {
    SQLite::Database database(uriOf(path) + "?vfs=unix-none",
                              SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX);
    // The journal alone survives a killed process. PartialFile::commit() waits for the disk, once.
    database.exec("PRAGMA synchronous = OFF");
    return database;
}

void requireColumns(SQLite::Database& database, const std::string& table,
                    const std::vector<std::string>& wanted) {
    const std::vector<std::string> stored = columnsOf(database, table);
    for (const std::string& column : wanted)
        if (std::ranges::count(stored, column) == 0)
            throw UserError(concat("the table ", table, " has no column ", column));
}

std::vector<std::string> columnsOf(SQLite::Database& database, const std::string& table) {
    std::vector<std::string> columns;
    SQLite::Statement query(database, "PRAGMA table_info(" + table + ")");
    while (query.executeStep())
        columns.push_back(query.getColumn(1).getString());
    return columns;
}

} // namespace fusescope::sessions::format
