#include "tests/fuzz/database_editor.h"

#include "core/support/text.h"
#include "sessions/database.h"

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/Statement.h>
#include <sqlite3.h>

#include <algorithm>
#include <charconv>

namespace fusescope::fuzz {
namespace {

std::string_view takeWord(std::string_view& line) {
    const std::string_view word = line.substr(0, line.find(' '));
    line.remove_prefix(std::min(line.size(), word.size() + 1));
    return word;
}

unsigned numberIn(std::string_view word) {
    unsigned number = 0;
    std::from_chars(word.data(), word.data() + word.size(), number);
    return number;
}

} // namespace

DatabaseEditor::DatabaseEditor(SQLite::Database database) : database_(":memory:", SQLite::OPEN_READWRITE) {
    SQLite::Backup(database_, database).executeStep();
    for (SQLite::Statement tables(database_, "SELECT name FROM sqlite_master WHERE type = 'table'");
         tables.executeStep();) {
        const std::string table = tables.getColumn(0);
        for (const std::string& column : sessions::format::columnsOf(database_, table))
            columns_.insert(concat(table, '.', column));
    }
}

void DatabaseEditor::edit(std::string_view name, unsigned row, const std::string& value) {
    const auto found = columns_.lower_bound(name);
    const std::vector<std::string_view> parts =
        split(found == columns_.end() ? *columns_.begin() : *found, '.');
    const std::string table(parts[0]);
    const std::string isRow = concat(" WHERE id = 1 + ", row, " % (SELECT max(id) FROM ", table, ')');
    std::string sql = concat("UPDATE ", table, " SET ", parts[1], " = ?", isRow);
    if (value == "-") {
        sql = concat("DELETE FROM ", table, isRow);
    } else if (value == "+") {
        std::vector<std::string> columns = sessions::format::columnsOf(database_, table);
        std::ranges::replace(columns, "id", concat("(SELECT max(id) + 1 FROM ", table, ')'));
        sql = concat("INSERT INTO ", table, " SELECT ", join(columns, ", "), " FROM ", table, isRow);
    }
    try {
        SQLite::Statement statement(database_, sql);
        if (statement.getBindParameterCount() > 0)
            statement.bind(1, value);
        statement.exec();
    } catch (const SQLite::Exception&) { // An edit that breaks a key is left out.
    }
}

std::string DatabaseEditor::edited(std::string_view edits) {
    std::vector<std::pair<unsigned, std::string_view>> overwrites;
    database_.exec("BEGIN");
    for (std::string_view line : split(edits, '\n')) {
        const std::string_view name = takeWord(line);
        if (name.starts_with('@')) {
            overwrites.emplace_back(numberIn(name.substr(1)), line);
        } else if (!line.empty()) {
            const unsigned row = numberIn(takeWord(line));
            edit(name, row, std::string(line));
        }
    }
    sqlite3_int64 size = 0;
    unsigned char* bytes = sqlite3_serialize(database_.getHandle(), "main", &size, 0);
    std::string file(reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size));
    sqlite3_free(bytes);
    database_.exec("ROLLBACK");
    for (const auto& [offset, text] : overwrites)
        file.replace(offset % file.size(), text.size(), text);
    return file;
}

} // namespace fusescope::fuzz
