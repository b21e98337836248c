#include "reports/query/query.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "reports/query/computed_tables.h"
#include "sessions/database.h"
#include "sessions/sql.h"

#include <SQLiteCpp/Statement.h>
#include <sqlite3.h>

#include <charconv>
#include <set>

namespace fusescope::reports {
namespace {

using Prepared = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

/// SQLite asks this about everything that a statement would do, while it prepares it. It notes the tables.
int allowOnlyReading(void* tablesRead, int action, const char* subject, const char*, const char*,
                     const char*) {
    if (action == SQLITE_READ)
        static_cast<std::set<std::string>*>(tablesRead)->insert(lowerCase(subject));
    const bool reads = action == SQLITE_READ || action == SQLITE_SELECT || action == SQLITE_FUNCTION ||
                       action == SQLITE_RECURSIVE ||
                       (action == SQLITE_PRAGMA && lowerCase(subject) == "table_info");
    return reads ? SQLITE_OK : SQLITE_DENY;
}

QueryColumn columnOf(sqlite3_stmt* statement, int index) {
    using Names = QueryColumn::Names;
    static const std::map<std::string, Names> meanings{
        {"run", Names::Run},         {"runs.id", Names::Run},  {"event_id", Names::Event},
        {"events.id", Names::Event}, {"node_id", Names::Node}, {"nodes.id", Names::Node},
        {"call_id", Names::Call},    {"calls.id", Names::Call}};
    const char* table = sqlite3_column_table_name(statement, index);
    const std::string origin = table != nullptr ? sqlite3_column_origin_name(statement, index) : "";
    QueryColumn column{sqlite3_column_name(statement, index)};
    for (const std::string& name :
         {origin, concat(table != nullptr ? table : "", '.', origin), lowerCase(column.name)})
        column.names = meanings.contains(name) ? meanings.at(name) : column.names;
    return column;
}

Cell cellOf(sqlite3_stmt* statement, int index) {
    switch (sqlite3_column_type(statement, index)) {
    case SQLITE_NULL:
        return {};
    case SQLITE_INTEGER:
        return std::int64_t{sqlite3_column_int64(statement, index)};
    case SQLITE_FLOAT:
        return sqlite3_column_double(statement, index);
    default:
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, index));
        return std::string(text, sqlite3_column_bytes(statement, index));
    }
}

} // namespace

struct SessionQueries::State {
    explicit State(const sessions::Session& whole)
        : session(whole), database(sessions::copyShortTables(whole)) {
        sessions::addLongTables(database, session);
        createComputedTables(database);
        // These are set up on their first use, which looks like writing.
        database.exec("SELECT * FROM json_each('[]'), json_tree('[]'), pragma_table_info('runs'), events, "
                      "memory_samples LIMIT 0");
    }

    std::vector<std::string> listOf(const std::string& sql) {
        std::vector<std::string> names;
        for (SQLite::Statement query(database, sql); query.executeStep();)
            names.push_back(query.getColumn(0).getString());
        return names;
    }

    [[noreturn]] void refuse(int status, const std::string& why, const std::string& sql) {
        if (status == SQLITE_AUTH)
            throw UserError("A query can only read. Write a SELECT.");
        const std::vector<std::string> tables =
            listOf("SELECT name FROM sqlite_master WHERE type != 'index' ORDER BY name");
        std::string hint =
            why.starts_with("no such table") ? concat(" There are: ", join(tables, ", "), '.') : "";
        const std::vector<std::string> words = [&] {
            std::string text = lowerCase(sql);
            std::ranges::replace_if(
                text, [](char letter) { return letter != '_' && (letter < 'a' || letter > 'z'); }, ' ');
            const std::vector<std::string_view> parts = split(text, ' ');
            return std::vector<std::string>(parts.begin(), parts.end());
        }();
        for (const std::string& table : tables)
            if (why.starts_with("no such column") && std::ranges::count(words, table) > 0)
                hint += concat(" The columns of ", table,
                               " are: ", join(sessions::format::columnsOf(database, table), ", "), '.');
        throw UserError(concat("The query failed: ", why, why.ends_with('.') ? "" : ".", hint));
    }

    /// Null where there is only space or a comment.
    Prepared prepare(const std::string& sql, const char*& next, std::set<std::string>& tablesRead) {
        sqlite3* handle = database.getHandle();
        sqlite3_stmt* statement = nullptr;
        sqlite3_set_authorizer(handle, allowOnlyReading, &tablesRead);
        const int status = sqlite3_prepare_v2(handle, next, -1, &statement, &next);
        const std::string why = sqlite3_errmsg(handle);
        sqlite3_set_authorizer(handle, nullptr, nullptr);
        Prepared prepared(statement, sqlite3_finalize);
        if (status != SQLITE_OK || sqlite3_stmt_readonly(statement) == 0)
            refuse(status != SQLITE_OK ? status : SQLITE_AUTH, why, sql);
        return prepared;
    }

    void fill(const std::string& table) {
        std::optional<analysis::Overview> overview;
        const auto overviewOf = [&](std::size_t run) -> const analysis::Overview& {
            job = job ? job : std::make_shared<const analysis::Job>(session.runs);
            return overview.emplace(session.runs[run], job);
        };
        if (!filled.contains(table))
            fillComputedTable(database, table, overviewOf, session.runs.size());
        filled.insert(table);
    }

    const sessions::Session& session;
    SQLite::Database database;
    std::shared_ptr<const analysis::Job> job;
    std::set<std::string> filled;
    std::mutex mutex;
};

SessionQueries::SessionQueries(const sessions::Session& session) : state_(std::make_unique<State>(session)) {}

SessionQueries::~SessionQueries() = default;

void SessionQueries::ask(const std::string& sql, const QueryReader& reader,
                         const std::atomic<bool>& stop) const {
    const std::scoped_lock lock(state_->mutex);
    std::set<std::string> tablesRead;
    const char* next = sql.c_str();
    const Prepared statement = state_->prepare(sql, next, tablesRead);
    if (!statement)
        throw UserError("The query is empty. Try: SELECT * FROM findings");
    while (*next != '\0')
        if (state_->prepare(sql, next, tablesRead))
            throw UserError("A query is one statement, and this has more.");
    for (const std::string& table : tablesRead)
        state_->fill(table);

    std::vector<QueryColumn> columns;
    std::vector<Cell> cells(sqlite3_column_count(statement.get()));
    while (columns.size() < cells.size())
        columns.push_back(columnOf(statement.get(), static_cast<int>(columns.size())));
    reader.columns(columns);
    const std::unique_ptr<sqlite3, void (*)(sqlite3*)> watched(
        state_->database.getHandle(),
        [](sqlite3* handle) { sqlite3_progress_handler(handle, 0, nullptr, nullptr); });
    const std::atomic<bool>* stopping = &stop;
    sqlite3_progress_handler(
        watched.get(), 10'000,
        [](void* flag) { return **static_cast<const std::atomic<bool>**>(flag) ? 1 : 0; },
        static_cast<void*>(&stopping));
    int status = SQLITE_ROW;
    while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) {
        for (int index = 0; Cell & cell : cells)
            cell = cellOf(statement.get(), index++);
        if (!reader.row(cells))
            return;
    }
    if (status != SQLITE_DONE && status != SQLITE_INTERRUPT)
        state_->refuse(status, sqlite3_errmsg(watched.get()), sql);
}

std::string textOf(const Cell& cell) {
    if (const auto* real = std::get_if<double>(&cell)) {
        std::array<char, 32> digits{};
        return {digits.data(),
                std::to_chars(digits.begin(), digits.end(), *real, std::chars_format::general, 15).ptr};
    }
    const auto* whole = std::get_if<std::int64_t>(&cell);
    const auto* text = std::get_if<std::string>(&cell);
    return whole != nullptr ? std::to_string(*whole) : text != nullptr ? *text : "";
}

} // namespace fusescope::reports
