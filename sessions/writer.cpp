#include "core/run/spellings.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/database.h"
#include "sessions/lists.h"
#include "sessions/packing.h"
#include "sessions/session.h"
#include "sessions/shared_tables.h"
#include "sessions/sql.h"
#include "sessions/tables.h"

#include <SQLiteCpp/Statement.h>
#include <SQLiteCpp/Transaction.h>
#include <sqlite3.h>

#include <algorithm>
#include <fstream>

namespace fusescope::sessions {
namespace {

using namespace format;
using run::Run;

/// Inserting many rows with one statement is faster than one by one.
constexpr Id batchRows = 64;

template <class Field>
constexpr bool isInteger = std::is_integral_v<Field> || std::is_same_v<Field, run::EventKind>;

/// Collects a table's columns as SQL.
struct Declarer {
    std::string definitions;
    std::string placeholders;

    template <class Field, class... Mark>
    void operator()(const char* name, const Field&, Mark...) {
        const char* type = isInteger<Field> ? "INTEGER" : std::is_floating_point_v<Field> ? "REAL" : "TEXT";
        definitions += concat(", ", name, ' ', type);
        placeholders += ", ?";
    }
};

/// Binds a row's fields to an INSERT, one after another.
struct Binder {
    SQLite::Statement& insert;
    int index = 0;

    void operator()(const char*, const ir::Snapshot& graph, Spans) {
        insert.bind(++index, encodeSpans(graph));
    }

    void operator()(const char*, const Id& id, Reference) {
        if (id == 0)
            insert.bind(++index);
        else
            insert.bind(++index, id);
    }

    void operator()(const char*, const std::string& text, When applies) {
        insert.bind(++index, applies.holds ? text : "");
    }
    template <class Field, class... Mark>
    void operator()(const char*, const Field& field, Mark...) {
        if constexpr (isInteger<Field>)
            insert.bind(++index, static_cast<std::int64_t>(field));
        else if constexpr (std::is_floating_point_v<Field> || std::is_same_v<Field, std::string>)
            insert.bind(++index, field);
        else if constexpr (run::Spelled<Field>)
            insert.bind(++index, run::nameOf(field));
        else
            insert.bind(++index, JsonList<Field>::encode(field));
    }
};

/// An open session file, and what has been written to it.
class Writer {
public:
    /// Where events and memory samples go. One that packs must be given each run once, and whole.
    enum class LongRows { Plain, Packed, LeftOut };
    Writer(const std::filesystem::path& path, LongRows longRows) : Writer(openEmpty(path), longRows) {}
    Writer(SQLite::Database empty, LongRows longRows) : database_(std::move(empty)), longRows_(longRows) {
        SQLite::Transaction transaction(database_);
        database_.exec(
            concat("PRAGMA application_id = ", applicationId, "; PRAGMA user_version = ", formatVersion));
        createTables();
        database_.exec(viewsSql());
        transaction.commit();
    }

    void commit(Id number, const Run& run) {
        SQLite::Transaction transaction(database_);
        writeFields(number, run);
        // A guard learns of its fallback's plan only when it has failed.
        RowCounts counts = written_[number];
        counts["plans"] = counts["guards"] = 0;
        if (longRows_ == LongRows::Packed) {
            writePacked(database_, number, run.trace.events);
            writePacked(database_, number, run.trace.memory);
        }
        if (longRows_ != LongRows::Plain) {
            counts["events"] = run.trace.events.size();
            counts["memory_samples"] = run.trace.memory.size();
        }
        forEachTable(run, [&](const char* table, const auto& rows, auto describe) {
            if (like_.contains({table, number}))
                return;
            for (Id& id = counts[table]; id < rows.size();) {
                const Id batch = rows.size() - id >= batchRows ? batchRows : 1;
                Binder binder{insertInto(table, batch)};
                for (const Id last = id + batch; id < last;) {
                    binder("run", number);
                    binder("id", ++id);
                    describe(binder, rows[id]);
                }
                execute(binder.insert);
            }
        });
        transaction.commit();
        written_[number] = std::move(counts);
    }

    void commitAll(const Session& session) {
        if (longRows_ != LongRows::LeftOut)
            like_ = findLikeRuns(session);
        for (Id number = 0; const Run& run : session.runs)
            commit(++number, run);
        writeLikeRuns(database_, like_);
        if (longRows_ == LongRows::Packed && run::areLong(session.runs))
            writeSums(session);
    }

    SQLite::Database release() && {
        inserts_.clear();
        return std::move(database_);
    }

private:
    using RowCounts = std::map<std::string_view, Id>;

    static SQLite::Database openEmpty(const std::filesystem::path& path) {
        std::error_code ignored;
        std::filesystem::remove(path.string() + "-journal", ignored);
        // Emptied, not removed: a PartialFile may hold a lock on it.
        if (!std::ofstream(path))
            throw SQLite::Exception(std::generic_category().message(errno));
        return openForWriting(path);
    }

    static void execute(SQLite::Statement& insert) {
        insert.exec();
        insert.reset();
    }

    void create(const char* table, const std::string& columns, const std::string& key,
                const std::string& values) {
        // Without a rowid a table needs no separate index, but each row over 1 kB takes a page of its own.
        const std::string_view name = table;
        const bool hasLongRows = name == "sources" || name == "fusion_groups" || name == "kernel_builds";
        database_.exec(concat("CREATE TABLE ", table, " (", columns, ", PRIMARY KEY (", key, "))",
                              hasLongRows ? "" : " WITHOUT ROWID"));
        placeholders_[table] = concat('(', values, ')');
    }

    SQLite::Statement& insertInto(std::string_view table, Id rows = 1) {
        if (const auto prepared = inserts_.find({table, rows}); prepared != inserts_.end())
            return prepared->second;
        const std::vector<std::string> values(static_cast<std::size_t>(rows), placeholders_.at(table));
        const std::string sql = concat("INSERT OR REPLACE INTO ", table, " VALUES ", join(values, ", "));
        return inserts_.try_emplace({table, rows}, database_, sql).first->second;
    }

    void createTables() {
        const Run blank;
        Declarer fields;
        describeRun(fields, blank);
        create("runs", "id INTEGER" + fields.definitions, "id", "?" + fields.placeholders);
        create("environment", "run INTEGER, key TEXT, value TEXT", "run, key", "?, ?, ?");
        forEachTable(blank, [&]<class Rows>(const char* table, const Rows&, auto describe) {
            using Row = typename Rows::value_type;
            if (Packable<Row> && longRows_ != LongRows::Plain)
                return;
            const Row row{};
            Declarer columns;
            describe(columns, row);
            create(table, "run INTEGER, id INTEGER" + columns.definitions, "run, id",
                   "?, ?" + columns.placeholders);
        });
        if (longRows_ == LongRows::Packed)
            createPacked(database_);
        create("event_kinds", "id INTEGER, name TEXT", "id", "?, ?");
        SQLite::Statement& insert = insertInto("event_kinds");
        for (Id id = 0; const char* name : run::eventKinds) {
            insert.bind(1, ++id);
            insert.bind(2, name);
            execute(insert);
        }
    }

    void writeSums(const Session& session) {
        SQLite::Transaction transaction(database_);
        database_.exec("CREATE TABLE cached_sums (run INTEGER, part TEXT, version TEXT, bytes BLOB, PRIMARY "
                       "KEY (run, part))");
        SQLite::Statement insert(database_, "INSERT INTO cached_sums VALUES (?, ?, ?, ?)");
        for (Id number = 0; const Run& run : session.runs) {
            run::SumsCache::Contents& cache = run.trace.sums.contents();
            const std::scoped_lock lock(cache.mutex);
            insert.bind(1, ++number);
            for (const auto& [name, part] : cache.parts) {
                const std::string bytes = part.encode(part.value.get());
                insert.bind(2, name);
                insert.bind(3, cache.version);
                insert.bind(4, bytes.data(), static_cast<int>(bytes.size()));
                execute(insert);
            }
        }
        transaction.commit();
    }

    void writeFields(Id number, const Run& run) {
        Binder binder{insertInto("runs")};
        binder("id", number);
        describeRun(binder, run);
        execute(binder.insert);

        database_.exec(concat("DELETE FROM environment WHERE run = ", number));
        SQLite::Statement& insert = insertInto("environment");
        for (const auto& [key, value] : run.environment) {
            insert.bind(1, number);
            insert.bind(2, key);
            insert.bind(3, value);
            execute(insert);
        }
    }

    SQLite::Database database_;
    LongRows longRows_;
    LikeRuns like_;
    std::map<std::string_view, std::string> placeholders_;
    std::map<std::pair<std::string_view, Id>, SQLite::Statement> inserts_;
    std::map<Id, RowCounts> written_;
};

bool isWorthPacking(const Session& session) {
    std::int64_t events = 0;
    for (const Run& run : session.runs)
        events += run.trace.events.size();
    return events >= leastRowsToPack && std::ranges::all_of(session.runs, canPack, &Run::trace);
}

template <class Action>
auto whileWriting(const std::filesystem::path& path, const Action& action) {
    try {
        return action();
    } catch (const SQLite::Exception& error) {
        throw UserError(concat("Cannot write ", path.string(), ": ", error.what(), '.'));
    }
}

} // namespace

struct SessionWriter::State {
    explicit State(const std::filesystem::path& file) : path(file), writer(file, Writer::LongRows::Plain) {}

    std::filesystem::path path;
    Writer writer;
};

SessionWriter::SessionWriter(const std::filesystem::path& path)
    : state_(whileWriting(path, [&] { return std::make_unique<State>(path); })) {}

SessionWriter::~SessionWriter() = default;

void SessionWriter::commit(const Run& run) {
    whileWriting(state_->path, [&] { state_->writer.commit(1, run); });
}

void writeSession(const Session& session, const std::filesystem::path& path) {
    whileWriting(path, [&] {
        Writer(path, isWorthPacking(session) ? Writer::LongRows::Packed : Writer::LongRows::Plain)
            .commitAll(session);
    });
}

SQLite::Database copyShortTables(const Session& session) {
    return whileWriting("a temporary database", [&] {
        // With no name, SQLite moves it to a temporary file if it grows large.
        Writer writer(SQLite::Database("", SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX),
                      Writer::LongRows::LeftOut);
        writer.commitAll(session);
        return std::move(writer).release();
    });
}

bool recoverSession(const std::filesystem::path& path, run::Outcome outcome, const std::string& error,
                    ir::NodeId failedNode) {
    return whileWriting(path, [&] {
        // The first read rolls back a commit that was cut short.
        SQLite::Database database = openForWriting(path);
        if (!database.tableExists("runs") || database.execAndGet("SELECT count(*) FROM runs").getInt() == 0)
            return false;
        SQLite::Transaction transaction(database);
        SQLite::Statement update(database, "UPDATE runs SET outcome = ?, error = ?, failed_node_id = "
                                           "(SELECT id FROM nodes WHERE id = ?) WHERE outcome = 'running'");
        update.bind(1, run::nameOf(outcome));
        update.bind(2, error);
        update.bind(3, failedNode);
        update.exec();
        // Plans are committed during a call, whose own row is written only if it ends.
        const std::string inLostCall = " WHERE call_id > (SELECT count(*) FROM calls)";
        if (outcome != run::Outcome::Completed) {
            for (const char* table : {"plans", "passes", "fusion_groups", "events"})
                database.exec(concat("UPDATE ", table, " SET call_id = NULL", inLostCall));
            database.exec("DELETE FROM guard_outcomes" + inLostCall);
        }
        transaction.commit();
        return true;
    });
}

} // namespace fusescope::sessions
