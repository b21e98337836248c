#pragma once

#include <SQLiteCpp/Database.h>

#include <set>
#include <string>
#include <string_view>

namespace fusescope::fuzz {

/// Reads a fuzzer's input as edits to a sound database. Random bytes would seldom get past SQLite's own
/// checks to the code behind them.
///
/// Each line is `TABLE.COLUMN ROW VALUE`, where a name that is no column stands for the next that is. Instead
/// of a value, `+` adds a copy of the row and `-` deletes it. `@OFFSET BYTES` overwrites the file itself.
class DatabaseEditor {
public:
    explicit DatabaseEditor(SQLite::Database database);

    /// The bytes of the edited file.
    std::string edited(std::string_view edits);

private:
    void edit(std::string_view name, unsigned row, const std::string& value);

    SQLite::Database database_;
    std::set<std::string, std::less<>> columns_;
};

} // namespace fusescope::fuzz
