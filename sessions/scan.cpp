#include "sessions/scan.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <sqlite3.h>

namespace fusescope::sessions::format {

void forEachRow(SQLite::Database& database, const std::string& sql, const RowVisitor& visit) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(database.getHandle(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK)
        throw SQLite::Exception(database.getHandle());
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
    std::vector<sqlite3_value*> cells(static_cast<std::size_t>(sqlite3_column_count(prepared)));
    int status = SQLITE_ROW;
    while ((status = sqlite3_step(prepared)) == SQLITE_ROW) {
        for (int column = 0; sqlite3_value * &cell : cells)
            cell = sqlite3_column_value(prepared, column++);
        visit(cells.data());
    }
    if (status == SQLITE_INTERRUPT)
        throw UserError("it takes far more work to read than its size explains");
    if (status != SQLITE_DONE)
        throw SQLite::Exception(database.getHandle());
}

} // namespace fusescope::sessions::format
