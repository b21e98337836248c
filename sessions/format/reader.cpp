#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/file_kind.h"
#include "sessions/format/database.h"
#include "sessions/format/lists.h"
#include "sessions/format/spellings.h"
#include "sessions/format/tables.h"
#include "sessions/session.h"
#include "sessions/share/bundle_file.h"

#include <sqlite3.h>

#include <algorithm>
#include <future>
#include <utility>

namespace fusescope::sessions {
namespace {

using namespace format;
using profiler::Run;

/// Spans let a small file describe huge graphs, so their nodes are limited, summed over the session.
constexpr std::int64_t maxGraphNodes = 200'000'000;

constexpr std::int64_t maxFileBytes = 16'000'000'000;
constexpr Id maxRuns = 10'000;
constexpr Id manyEvents = 100'000;

/// What reading may still use up. A made-up file can share its pages and give its columns huge defaults, so
/// text and work are held to what a sound file of its size could need.
struct Allowance {
    explicit Allowance(std::int64_t fileBytes) : textBytes(4 * fileBytes), workUnits(1000 + fileBytes / 20) {}

    static constexpr int stepsPerUnit = 1000; ///< Of SQLite's virtual machine.
    std::int64_t graphNodes = maxGraphNodes;
    std::int64_t textBytes;
    std::int64_t workUnits;
};

/// Lists a table's columns for a SELECT. Those that the file lacks were added later, and read as NULL.
struct Selector {
    std::vector<std::string> present;
    std::string sql = "id";

    template <class... Rest>
    void operator()(const char* name, const Rest&...) {
        sql += concat(", ", std::ranges::count(present, name) ? name : "NULL");
    }
};

/// A query's rows, read field by field. It uses SQLite's C interface, which is twice as fast as the wrapper.
class Cursor {
public:
    Cursor(SQLite::Database& database, const std::string& sql, Allowance& left) : left_(left) {
        sqlite3_stmt* prepared = nullptr;
        if (sqlite3_prepare_v2(database.getHandle(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK)
            throw SQLite::Exception(database.getHandle());
        statement_.reset(prepared);
    }

    bool next() {
        index_ = 0;
        const int status = sqlite3_step(statement_.get());
        if (status == SQLITE_INTERRUPT)
            throw UserError("it takes far more work to read than its size explains");
        if (status != SQLITE_ROW && status != SQLITE_DONE)
            throw SQLite::Exception(sqlite3_db_handle(statement_.get()));
        return status == SQLITE_ROW;
    }

    std::int64_t integer() { return sqlite3_column_int64(statement_.get(), index_++); }

    std::string_view text() {
        const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), index_));
        const auto size = static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), index_++));
        if ((left_.textBytes -= static_cast<std::int64_t>(size)) < 0)
            throw UserError("it yields more text than its file can hold");
        return bytes ? std::string_view(bytes, size) : std::string_view();
    }

    void operator()(const char*, ir::Snapshot& graph, Spans spans) {
        graph = decodeSpans(text(), spans.rows);
        if ((left_.graphNodes -= std::ssize(graph)) < 0)
            throw UserError(
                concat("the graphs hold more than the limit of ", formatCount(maxGraphNodes), " nodes"));
    }

    template <class Field, class... Mark>
    void operator()(const char* name, Field& field, Mark...) {
        if constexpr (std::is_same_v<Field, bool>)
            field = integer() != 0;
        else if constexpr (std::is_integral_v<Field>)
            field = narrow<Field>(name);
        else if constexpr (std::is_same_v<Field, profiler::EventKind>)
            field = static_cast<Field>(narrow<std::underlying_type_t<Field>>(name));
        else if constexpr (std::is_floating_point_v<Field>)
            field = sqlite3_column_double(statement_.get(), index_++);
        else if constexpr (std::is_same_v<Field, std::string>)
            field = text();
        else if constexpr (Spelled<Field>)
            field = spelled<Field>(name);
        else
            field = JsonList<Field>::decode(text());
    }

private:
    template <class Integer>
    Integer narrow(const char* name) {
        const std::int64_t value = integer();
        if (!std::in_range<Integer>(value))
            throw UserError(concat(name, " is out of range"));
        return static_cast<Integer>(value);
    }

    template <class Enum>
    Enum spelled(const char* name) {
        const auto known = spellings(Enum{});
        const auto found = std::find(known.begin(), known.end(), text());
        if (found == known.end())
            throw UserError(concat(name, " is none of ", join(known, ", ")));
        return static_cast<Enum>(found - known.begin());
    }

    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
    int index_ = 0;
    Allowance& left_;
};

class Reader {
public:
    using Open = std::function<SQLite::Database()>;

    Reader(const Open& open, std::int64_t fileBytes)
        : open_(open), fileBytes_(fileBytes), database_(open()), left_(fileBytes) {
        const auto isSpent = [](void* left) {
            return --static_cast<Allowance*>(left)->workUnits < 0 ? 1 : 0;
        };
        sqlite3_progress_handler(database_.getHandle(), Allowance::stepsPerUnit, isSpent, &left_);
    }
    ~Reader() { sqlite3_progress_handler(database_.getHandle(), 0, nullptr, nullptr); }

    Session read() {
        for (const char* column : {"run", "key", "value"})
            requireStored(columnsOf(database_, "environment"), "environment", column);
        Session session;
        Table<Run> runs;
        readTable(
            "runs", runs, [](auto& column, auto& run) { describeRun(column, run); }, "");
        if (runs.empty())
            throw UserError("it holds no run");
        session.runs.reserve(static_cast<std::size_t>(runs.size()));
        for (Id number = 1; number <= runs.size(); ++number) {
            readRun(concat(" WHERE run = ", number), runs[number]);
            validate(runs[number]);
            session.runs.push_back(std::move(runs[number]));
        }
        return session;
    }

private:
    /// SQLite does not list a generated column, whose expression would run if it were read.
    static void requireStored(const std::vector<std::string>& columns, const char* table,
                              const char* column) {
        if (std::ranges::count(columns, column) == 0)
            throw UserError(concat("the table ", table, " has no column ", column));
    }

    void readRun(const std::string& where, Run& run) {
        for (Cursor cursor(database_, "SELECT key, value FROM environment" + where, left_); cursor.next();) {
            std::string& value = run.environment[std::string(cursor.text())];
            value = cursor.text();
        }
        forEachTable(run, [&](const char* table, auto& rows, auto describe) {
            readTable(table, rows, describe, where);
        });
    }

    template <class Row, class Describe>
    void readTable(const char* table, Table<Row>& rows, Describe describe, const std::string& where) {
        Selector selector{columnsOf(database_, table)};
        if (selector.present.empty())
            return;
        constexpr bool isRuns = std::is_same_v<Row, Run>;
        requireStored(selector.present, table, "id");
        if (!isRuns)
            requireStored(selector.present, table, "run");
        Row blank{};
        describe(selector, blank);
        const std::string select = concat("SELECT ", selector.sql, " FROM ", table, where);
        if constexpr (std::is_same_v<Row, profiler::Event>)
            if (const Id count = countOf(table, where); count >= manyEvents)
                return readOnEveryCore(table, select, count, rows, describe);
        readRows(table, select, 1, [&](Id id, Cursor& cursor) {
            if (isRuns && id > maxRuns)
                throw UserError(concat("there are more than the limit of ", formatCount(maxRuns), " runs"));
            Row row{};
            describe(cursor, row);
            rows.add(std::move(row));
        });
    }

    /// The last id, or 0 if the file is too small to hold that many rows.
    Id countOf(const char* table, const std::string& where) {
        Cursor cursor(database_, concat("SELECT max(id) FROM ", table, where), left_);
        const std::int64_t last = cursor.next() ? cursor.integer() : 0;
        constexpr int leastRowBytes = 12;
        return last > 0 && last <= fileBytes_ / leastRowBytes ? static_cast<Id>(last) : 0;
    }

    template <class Row, class Describe>
    void readOnEveryCore(const char* table, const std::string& select, Id count, Table<Row>& rows,
                         Describe describe) {
        while (rows.size() < count)
            rows.add({});
        const auto readPart = [&](Id first, Id last) {
            const Id end = Reader(open_, fileBytes_)
                               .readRows(table, concat(select, " AND id BETWEEN ", first, " AND ", last),
                                         first, [&](Id id, Cursor& cursor) {
                                             if (id > last)
                                                 throw UserError("it is out of order");
                                             describe(cursor, rows[id]);
                                         });
            if (end <= last)
                throw UserError(concat("row ", end, " of ", table, ": it is missing"));
        };
        const Id step =
            count / std::clamp<Id>(static_cast<Id>(std::thread::hardware_concurrency()), 2, 8) + 1;
        std::vector<std::future<void>> parts;
        for (Id first = 1; first <= count; first += step)
            parts.push_back(
                std::async(std::launch::async, readPart, first, std::min(first + step - 1, count)));
        for (std::future<void>& part : parts)
            part.get();
    }

    /// Gives `take` each row, whose ids must count up from `id`. Returns the id after the last.
    template <class Take>
    Id readRows(const char* table, const std::string& select, Id id, Take take) {
        Cursor cursor(database_, select + " ORDER BY id", left_);
        try {
            for (; cursor.next(); ++id) {
                if (cursor.integer() != id)
                    throw UserError("it is missing");
                take(id, cursor);
            }
        } catch (const UserError& error) {
            throw UserError(concat("row ", id, " of ", table, ": ", error.what()));
        }
        return id;
    }

    const Open& open_;
    std::int64_t fileBytes_;
    SQLite::Database database_;
    Allowance left_;
};

} // namespace

Session readSession(const std::filesystem::path& path) {
    requireKind(path, FileKind::Session);
    std::optional<std::string> bundled = unpackSession(path);
    const auto bytes =
        static_cast<std::int64_t>(bundled ? bundled->size() : std::filesystem::file_size(path));
    if (bytes > maxFileBytes)
        throw UserError(concat(path.string(), " is ", formatBytes(bytes), ", and the limit for a session is ",
                               formatBytes(maxFileBytes), '.'));
    int version = 0;
    try {
        const Reader::Open open = [&] {
            return bundled ? openUntrustedBytes(*bundled) : openUntrusted(path);
        };
        version = open().execAndGet("PRAGMA user_version").getInt();
        if (version < 1)
            throw UserError("it has no format version");
        if (version <= formatVersion)
            return Reader(open, bytes).read();
    } catch (const std::runtime_error& error) {
        throw UserError(concat(path.string(), " is a damaged session: ", error.what(),
                               ". Copy it again from where it was made, or capture it again."));
    }
    throw UserError(concat(path.string(), " is a session of format ", version,
                           ", and this Fusescope reads up to format ", formatVersion, ". Update Fusescope."));
}

} // namespace fusescope::sessions
