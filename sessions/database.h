#pragma once

#include <SQLiteCpp/Database.h>

#include <filesystem>
#include <vector>

namespace fusescope::sessions::format {

/// For a stranger's file: nothing is written beside it, and its views and triggers never run.
SQLite::Database openUntrusted(const std::filesystem::path& path);
/// Takes no locks, which network file systems often lack; a PartialFile keeps other writers out.
SQLite::Database openForWriting(const std::filesystem::path& path);

/// The names of a table's columns; none if there is no such table.
std::vector<std::string> columnsOf(SQLite::Database& database, const std::string& table);

/// Throws UserError unless the table stores them all. SQLite does not list a generated column, whose
/// expression would run if it were read.
void requireColumns(SQLite::Database& database, const std::string& table,
                    const std::vector<std::string>& wanted);

/// The statements that create the views.
const char* viewsSql();

} // namespace fusescope::sessions::format
