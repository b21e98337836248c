#include "sessions/scan.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <sqlite3.h>

namespace fusescope::sessions::format {
namespace {

struct Scan {
    const RowVisitor& visit;
    std::exception_ptr thrown;
};

void takeRow(sqlite3_context* context, int /*count*/, sqlite3_value** cells) {
    Scan& scan = *static_cast<Scan*>(sqlite3_user_data(context));
    try {
        scan.visit(cells);
    } catch (...) {
        scan.thrown = std::current_exception();
        sqlite3_result_error_code(context, SQLITE_ABORT);
    }
}

} // namespace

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

void scanRows(SQLite::Database& database, const std::string& columns, const std::string& source,
              const RowVisitor& visit) {
    Scan scan{visit};
    sqlite3_create_function(database.getHandle(), "take_row", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, &scan,
                            nullptr, takeRow, [](sqlite3_context*) {});
    try {
        forEachRow(database, concat("SELECT take_row(", columns, ") FROM ", source), [](sqlite3_value**) {});
    } catch (const SQLite::Exception&) {
        if (scan.thrown)
            std::rethrow_exception(scan.thrown);
        throw;
    }
}

} // namespace fusescope::sessions::format
