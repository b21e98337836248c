#include "core/run/spellings.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/database.h"
#include "sessions/excerpt.h"
#include "sessions/lists.h"
#include "sessions/packing.h"
#include "sessions/session.h"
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
    /// One that packs must be given each run once, and whole.
    Writer(const std::filesystem::path& path, bool packs) : Writer(openEmpty(path), packs) {}

    Writer(SQLite::Database empty, bool packs) : database_(std::move(empty)), packs_(packs) {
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
        if (packs_) {
            writePacked(database_, number, 0, run.trace.events);
            writePacked(database_, number, 0, run.trace.memory);
            counts["events"] = run.trace.events.size();
            counts["memory_samples"] = run.trace.memory.size();
        }
        forEachTable(run, [&](const char* table, const auto& rows, auto describe) {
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

    /// Returns the number of its events.
    Id commit(Id number, StreamedRun& streamed) {
        SQLite::Transaction transaction(database_);
        Table<run::Event> held;
        Id written = 0;
        const auto writeHeld = [&] {
            writePacked(database_, number, written, held);
            written += std::exchange(held, {}).size();
        };
        streamed.pour(streamed.run, [&](const run::Event& event) {
            if (held.add(event) == 8 * stretchRows)
                writeHeld();
        });
        writeHeld();
        transaction.commit();
        commit(number, streamed.run);
        return written;
    }

    void commitAll(const Session& session) {
        for (Id number = 0; const Run& run : session.runs)
            commit(++number, run);
    }

    std::string bytes() const {
        sqlite3_int64 size = 0;
        const std::unique_ptr<unsigned char, void (*)(void*)> image(
            sqlite3_serialize(database_.getHandle(), "main", &size, 0), sqlite3_free);
        if (!image)
            throw std::bad_alloc();
        return {image.get(), image.get() + size};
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
        forEachTable(blank, [&]<class Row>(const char* table, const Table<Row>&, auto describe) {
            if (Packable<Row> && packs_)
                return;
            const Row row{};
            Declarer columns;
            describe(columns, row);
            create(table, "run INTEGER, id INTEGER" + columns.definitions, "run, id",
                   "?, ?" + columns.placeholders);
        });
        if (packs_)
            createPacked(database_);
        create("event_kinds", "id INTEGER, name TEXT", "id", "?, ?");
        SQLite::Statement& insert = insertInto("event_kinds");
        for (Id id = 0; const char* name : run::eventKinds) {
            insert.bind(1, ++id);
            insert.bind(2, name);
            execute(insert);
        }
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
    bool packs_;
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
    explicit State(const std::filesystem::path& file) : path(file), writer(file, false) {}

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
    whileWriting(path, [&] { Writer(path, isWorthPacking(session)).commitAll(session); });
}

std::vector<Id> writeSession(std::vector<StreamedRun>& runs, const std::filesystem::path& path) {
    return whileWriting(path, [&] {
        Writer writer(path, true);
        std::vector<Id> counts;
        counts.reserve(runs.size());
        for (Id number = 0; StreamedRun & run : runs)
            counts.push_back(writer.commit(++number, run));
        return counts;
    });
}

bool isWorthWritingAgain(const std::filesystem::path& path) {
    return whileWriting(path, [&] {
        SQLite::Database database = openForWriting(path);
        return !isPacked(database) &&
               database.execAndGet("SELECT max(id) FROM events WHERE run = 1").getInt64() >= leastRowsToPack;
    });
}

void addOverview(const std::filesystem::path& path, std::size_t run, const std::string& text) {
    whileWriting(path, [&] {
        SQLite::Database database = openForWriting(path);
        database.exec("CREATE TABLE IF NOT EXISTS overviews (run INTEGER, text TEXT)");
        SQLite::Statement insert(database, concat("INSERT INTO overviews VALUES (", run + 1, ", ?)"));
        insert.bind(1, text);
        insert.exec();
    });
}

std::string sessionBytes(const Session& session) {
    return whileWriting("the session", [&] {
        Writer writer(SQLite::Database(":memory:", SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX),
                      isWorthPacking(session));
        writer.commitAll(session);
        return writer.bytes();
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
