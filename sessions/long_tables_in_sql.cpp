// SQLite's virtual tables over the rows of LongTables. A condition on `run` or `id` goes straight to its
// rows, and one on the start or the call passes over the pages whose stretches rule it out. SQLite still
// tests each row that it is given, so these only have to err on the side of more rows.

#include "sessions/packing.h"
#include "sessions/sql.h"
#include "sessions/tables.h"

#include <sqlite3.h>

#include <cmath>

namespace fusescope::sessions {
namespace {

/// What a query can narrow down, by the letters that tell xFilter of it.
enum Bound : char { NoBound = 0, OfRun = 'r', OfId = 'i', OfCall = 'c', FromTime = 'f', ToTime = 't' };

template <class Row, class Columns>
void describeLongRow(Columns& column, const Row& row) {
    if constexpr (std::is_same_v<Row, run::Event>)
        format::describeEvent(column, row, {});
    else
        format::describeMemorySample(column, row);
}

template <class Row>
std::vector<std::string> longColumns() {
    std::vector<std::string> names{"run", "id"};
    const auto add = [&](const char* name, const auto&...) { names.emplace_back(name); };
    describeLongRow(add, Row());
    return names;
}

struct SessionTable : sqlite3_vtab {
    const Session* session = nullptr;
    std::vector<std::vector<run::Stretch>> stretches; ///< For each run.
};

template <class Row>
struct RowCursor : sqlite3_vtab_cursor {
    static const run::LongTable<Row>& rowsOf(const run::Run& run) {
        if constexpr (std::is_same_v<Row, run::Event>)
            return run.trace.events;
        else
            return run.trace.memory;
    }
    const SessionTable& table() const { return *static_cast<const SessionTable*>(pVtab); }

    void start(std::string_view bounds, sqlite3_value** values) {
        run = 1;
        lastRun = std::ssize(table().session->runs);
        firstId = 1;
        lastId = INT32_MAX;
        wanted = {INT64_MIN, INT64_MAX, 0, INT32_MAX};
        for (const char bound : bounds) {
            sqlite3_value* value = *values++;
            if (sqlite3_value_type(value) == SQLITE_NULL)
                lastRun = 0;
            if (sqlite3_value_numeric_type(value) != SQLITE_INTEGER &&
                sqlite3_value_type(value) != SQLITE_FLOAT)
                continue;
            // A fraction is cut off, which a time allows for below.
            const std::int64_t number =
                std::clamp<std::int64_t>(sqlite3_value_int64(value), INT64_MIN + 1, INT64_MAX - 1);
            const auto small = static_cast<Id>(std::clamp<std::int64_t>(number, 0, INT32_MAX));
            if (bound == OfRun)
                std::tie(run, lastRun) =
                    std::pair(std::max(small, 1), std::min<std::int64_t>(small, lastRun));
            else if (bound == OfId)
                std::tie(firstId, lastId) = std::pair(std::max(small, 1), small);
            else if (bound == OfCall)
                wanted.firstCall = wanted.lastCall = small;
            else
                (bound == FromTime ? wanted.start : wanted.end) = number + (bound == FromTime ? -1 : 1);
        }
        id = firstId;
        findPage();
    }

    void advance() {
        if (++id > pageEnd)
            findPage();
    }

    void findPage() {
        for (; run <= lastRun; ++run, id = firstId) {
            const run::LongTable<Row>& rows = rowsOf(table().session->runs[run - 1]);
            for (const std::int64_t last = std::min(lastId, rows.size()); id <= last; id = pageEnd + 1) {
                const auto number = static_cast<Id>((id - 1) / run::pageRows);
                pageEnd = std::min<std::int64_t>(std::int64_t{number + 1} * run::pageRows, last);
                if (table().stretches[run - 1][number].meets(wanted)) {
                    page = rows.page(number);
                    return;
                }
            }
        }
    }

    void give(sqlite3_context* context, int column) const {
        if (column < 2)
            return sqlite3_result_int64(context, column == 0 ? run : id);
        int at = 2;
        const auto pick = [&]<class... Mark>(const char*, const auto& field, Mark...) {
            const auto value = static_cast<std::int64_t>(field);
            if (at++ == column && (value != 0 || !(std::is_same_v<Mark, format::Reference> || ...)))
                sqlite3_result_int64(context, value);
        };
        describeLongRow(pick, page.get()[(id - 1) % run::pageRows]);
    }

    std::int64_t run = 1;
    std::int64_t lastRun = 0;
    Id firstId = 1;
    Id lastId = 0;
    run::Stretch wanted;
    std::int64_t id = 0;
    std::int64_t pageEnd = 0;
    typename run::LongTable<Row>::Rows page;
};

template <class Row>
int choosePlan(sqlite3_vtab*, sqlite3_index_info* plan) {
    static const std::vector<std::string> columns = longColumns<Row>();
    std::string bounds;
    for (int at = 0; at < plan->nConstraint; ++at) {
        const auto& condition = plan->aConstraint[at];
        if (condition.usable == 0 || condition.iColumn < 0)
            continue;
        const std::string& name = columns[condition.iColumn];
        const bool isTime = name == "start_ns" || name == "time_ns";
        Bound bound = NoBound;
        if (condition.op == SQLITE_INDEX_CONSTRAINT_EQ)
            bound = name == "run" ? OfRun : name == "id" ? OfId : name == "call_id" ? OfCall : bound;
        else if (isTime &&
                 (condition.op == SQLITE_INDEX_CONSTRAINT_GE || condition.op == SQLITE_INDEX_CONSTRAINT_GT))
            bound = FromTime;
        else if (isTime &&
                 (condition.op == SQLITE_INDEX_CONSTRAINT_LE || condition.op == SQLITE_INDEX_CONSTRAINT_LT))
            bound = ToTime;
        if (bound != NoBound && bounds.find(bound) == std::string::npos)
            plan->aConstraintUsage[at].argvIndex =
                static_cast<int>((bounds += static_cast<char>(bound)).size());
    }
    // The cost of a scan is put high, so that a join scans these rows once and looks the other side up.
    const auto has = [&](char bound) { return bounds.find(bound) != std::string::npos; };
    plan->estimatedCost = (has(OfId)     ? 2
                           : has(OfCall) ? 1e8
                                         : 1e9) *
                          (has(OfRun) ? 0.99 : 1) * (has(FromTime) || has(ToTime) ? 0.99 : 1);
    plan->estimatedRows = std::llround(plan->estimatedCost / 2);
    plan->idxStr = sqlite3_mprintf("%s", bounds.c_str());
    plan->needToFreeIdxStr = 1;
    return SQLITE_OK;
}

/// An exception may not pass through SQLite.
template <class Row, class Action>
int withCursor(sqlite3_vtab_cursor* cursor, Action action) try {
    action(*static_cast<RowCursor<Row>*>(cursor));
    return SQLITE_OK;
} catch (const std::exception& error) {
    cursor->pVtab->zErrMsg = sqlite3_mprintf("%s", error.what());
    return SQLITE_ERROR;
}

template <class Row>
sqlite3_module moduleFor() {
    using Cursor = RowCursor<Row>;
    sqlite3_module module{};
    module.xConnect = [](sqlite3* database, void* session, int, const char* const*, sqlite3_vtab** made,
                         char**) {
        auto table = std::make_unique<SessionTable>();
        table->session = static_cast<const Session*>(session);
        for (const run::Run& run : table->session->runs)
            table->stretches.push_back(Cursor::rowsOf(run).stretches());
        *made = table.release();
        sqlite3_vtab_config(database, SQLITE_VTAB_INNOCUOUS);
        return sqlite3_declare_vtab(
            database,
            concat("CREATE TABLE x (", join(longColumns<Row>(), " INTEGER, "), " INTEGER)").c_str());
    };
    module.xCreate = module.xConnect;
    module.xDisconnect = module.xDestroy = [](sqlite3_vtab* table) {
        delete static_cast<SessionTable*>(table);
        return SQLITE_OK;
    };
    module.xBestIndex = choosePlan<Row>;
    module.xOpen = [](sqlite3_vtab*, sqlite3_vtab_cursor** made) {
        *made = new Cursor();
        return SQLITE_OK;
    };
    module.xClose = [](sqlite3_vtab_cursor* cursor) {
        delete static_cast<Cursor*>(cursor);
        return SQLITE_OK;
    };
    module.xFilter = [](sqlite3_vtab_cursor* cursor, int, const char* bounds, int, sqlite3_value** values) {
        return withCursor<Row>(cursor, [&](Cursor& rows) { rows.start(bounds, values); });
    };
    module.xNext = [](sqlite3_vtab_cursor* cursor) {
        return withCursor<Row>(cursor, [](Cursor& rows) { rows.advance(); });
    };
    module.xEof = [](sqlite3_vtab_cursor* cursor) {
        return static_cast<Cursor*>(cursor)->run > static_cast<Cursor*>(cursor)->lastRun ? 1 : 0;
    };
    module.xColumn = [](sqlite3_vtab_cursor* cursor, sqlite3_context* context, int column) {
        static_cast<Cursor*>(cursor)->give(context, column);
        return SQLITE_OK;
    };
    module.xRowid = [](sqlite3_vtab_cursor* cursor, sqlite3_int64* rowId) {
        *rowId = (static_cast<Cursor*>(cursor)->run << 32) + static_cast<Cursor*>(cursor)->id;
        return SQLITE_OK;
    };
    return module;
}

template <class Row>
void addLongTable(SQLite::Database& database, const Session& session) {
    static const sqlite3_module module = moduleFor<Row>();
    const std::string name = concat("session_", format::packedName<Row>);
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): SQLite only hands it back.
    sqlite3_create_module(database.getHandle(), name.c_str(), &module, const_cast<Session*>(&session));
    database.exec(concat("CREATE VIRTUAL TABLE ", format::packedName<Row>, " USING ", name));
}

} // namespace

void addLongTables(SQLite::Database& database, const Session& session) {
    addLongTable<run::Event>(database, session);
    addLongTable<run::MemorySample>(database, session);
}

} // namespace fusescope::sessions
