#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/database.h"
#include "sessions/fields.h"
#include "sessions/migrations.h"
#include "sessions/scan.h"
#include "sessions/session.h"

#include <sqlite3.h>

#include <algorithm>
#include <future>
#include <utility>

namespace fusescope::sessions {
namespace {

using namespace format;
using run::Run;

constexpr std::int64_t maxFileBytes = 16'000'000'000;
constexpr Id maxRuns = 10'000;
constexpr Id manyEvents = 100'000;

/// Lists a table's columns for a SELECT. Those that the file lacks were added later, and read as NULL.
struct Selector {
    std::vector<std::string> present;
    std::string sql = "id";

    template <class... Rest>
    void operator()(const char* name, const Rest&...) {
        sql += concat(", ", std::ranges::count(present, name) ? name : "NULL");
    }
};

[[noreturn]] void refuseRow(const char* table, std::int64_t id, const char* why) {
    throw UserError(concat("row ", id, " of ", table, ": ", why));
}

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

    Session read(int version) {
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
            migrate(runs[number], version);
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
        forEachRow(database_, "SELECT key, value FROM environment" + where, [&](sqlite3_value** cells) {
            Fields fields(cells, left_);
            std::string& value = run.environment[std::string(fields.text())];
            value = fields.text();
        });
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
        const std::string source = table + where;
        if constexpr (std::is_same_v<Row, run::Event>)
            if (const Id count = countOf(source); count >= manyEvents)
                return readOnEveryCore(table, selector.sql, source, count, rows, describe);
        try {
            forEachRow(database_, concat("SELECT ", selector.sql, " FROM ", source, " ORDER BY id"),
                       [&](sqlite3_value** cells) {
                           Fields fields(cells, left_);
                           if (fields.integer() != rows.size() + 1)
                               throw UserError("it is missing");
                           if (isRuns && rows.size() == maxRuns)
                               throw UserError(concat("there are more than the limit of ",
                                                      formatCount(maxRuns), " runs"));
                           Row row{};
                           describe(fields, row);
                           rows.add(std::move(row));
                       });
        } catch (const UserError& error) {
            refuseRow(table, rows.size() + 1, error.what());
        }
    }

    /// The last id, or 0 if the file is too small to hold that many rows.
    Id countOf(const std::string& source) {
        std::int64_t last = 0;
        forEachRow(database_, "SELECT max(id) FROM " + source,
                   [&](sqlite3_value** cells) { last = sqlite3_value_int64(*cells); });
        constexpr int leastRowBytes = 12;
        return last > 0 && last <= fileBytes_ / leastRowBytes ? static_cast<Id>(last) : 0;
    }

    template <class Row, class Describe>
    void readOnEveryCore(const char* table, const std::string& columns, const std::string& source, Id count,
                         Table<Row>& rows, Describe describe) {
        while (rows.size() < count)
            rows.add({});
        const auto readPart = [&](Id first, Id last) {
            Reader own(open_, fileBytes_);
            std::vector<bool> isRead(static_cast<std::size_t>(last - first) + 1);
            std::int64_t id = first;
            try {
                scanRows(own.database_, columns, concat(source, " AND id BETWEEN ", first, " AND ", last),
                         [&](sqlite3_value** cells) {
                             Fields fields(cells, own.left_);
                             id = fields.integer();
                             if (id < first || id > last || isRead[id - first])
                                 throw UserError("it is out of order");
                             isRead[id - first] = true;
                             describe(fields, rows[static_cast<Id>(id)]);
                         });
            } catch (const UserError& error) {
                refuseRow(table, id, error.what());
            }
            if (const auto unread = std::find(isRead.begin(), isRead.end(), false); unread != isRead.end())
                refuseRow(table, first + (unread - isRead.begin()), "it is missing");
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

    const Open& open_;
    std::int64_t fileBytes_;
    SQLite::Database database_;
    Allowance left_;
};

} // namespace

Session readSession(const std::filesystem::path& path, std::optional<std::string> bytes) {
    const auto size = static_cast<std::int64_t>(bytes ? bytes->size() : std::filesystem::file_size(path));
    if (size > maxFileBytes)
        throw UserError(concat(path.string(), " is ", formatBytes(size), ", and the limit for a session is ",
                               formatBytes(maxFileBytes), '.'));
    int version = 0;
    try {
        const Reader::Open open = [&] { return bytes ? openUntrustedBytes(*bytes) : openUntrusted(path); };
        version = open().execAndGet("PRAGMA user_version").getInt();
        if (version < 1)
            throw UserError("it has no format version");
        if (version <= formatVersion)
            return Reader(open, size).read(version);
    } catch (const UnknownWord& word) {
        throw UserError(
            concat(path.string(), " has ", word.what(),
                   ", which this Fusescope does not know. If a later one wrote it, update Fusescope."));
    } catch (const std::runtime_error& error) {
        throw UserError(concat(path.string(), " is a damaged session: ", error.what(),
                               ". Copy it again from where it was made, or capture it again."));
    }
    throw UserError(concat(path.string(), " is a session of format ", version,
                           ", and this Fusescope reads up to format ", formatVersion, ". Update Fusescope."));
}

} // namespace fusescope::sessions
