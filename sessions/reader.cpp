#include "core/run/steps.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/database.h"
#include "sessions/excerpt_reader.h"
#include "sessions/fields.h"
#include "sessions/migrations.h"
#include "sessions/scan.h"
#include "sessions/session.h"

#include <sqlite3.h>

#include <algorithm>
#include <utility>

namespace fusescope::sessions {
namespace {

using namespace format;
using run::Run;

constexpr std::int64_t maxFileBytes = 16'000'000'000;
constexpr Id maxRuns = 10'000;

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

struct Extent {
    bool isWhole = true;
    std::optional<std::int64_t> around;
    Id sampledRun = 0; ///< If set, the only run whose rows are read.
};

class Reader {
public:
    Reader(SQLite::Database database, std::int64_t fileBytes, Extent extent)
        : database_(std::move(database)), left_(fileBytes), extent_(extent), isPacked_(isPacked(database_)) {
        const auto isSpent = [](void* left) {
            return --static_cast<Allowance*>(left)->workUnits < 0 ? 1 : 0;
        };
        sqlite3_progress_handler(database_.getHandle(), Allowance::stepsPerUnit, isSpent, &left_);
    }
    ~Reader() { sqlite3_progress_handler(database_.getHandle(), 0, nullptr, nullptr); }

    SessionInPart read(int version) {
        requireColumns(database_, "environment", {"run", "key", "value"});
        Session& session = result_.session;
        Table<Run> runs;
        readTable(
            "runs", runs, [](auto& column, auto& run) { describeRun(column, run); }, "");
        if (runs.empty())
            throw UserError("it holds no run");
        session.runs.reserve(static_cast<std::size_t>(runs.size()));
        for (Id number = 1; number <= runs.size(); ++number) {
            if (extent_.sampledRun != 0 && extent_.sampledRun != number)
                continue;
            readRun(number, runs[number]);
            migrate(runs[number], version);
            validate(runs[number]);
            run::putEventsInSteps(runs[number].trace);
            session.runs.push_back(std::move(runs[number]));
        }
        return std::move(result_);
    }

private:
    void readRun(Id number, Run& run) {
        const std::string where = concat(" WHERE run = ", number);
        forEachRow(database_, "SELECT key, value FROM environment" + where, [&](sqlite3_value** cells) {
            Fields fields(cells, left_);
            std::string& value = run.environment[std::string(fields.text())];
            value = fields.text();
        });
        forEachTable(run, [&]<class Row>(const char* table, Table<Row>& rows, auto describe) {
            if (!Packable<Row> || !isPacked_)
                readTable(table, rows, describe, where);
        });
        if (isPacked_)
            readPackedTables(number, run);
    }

    void readPackedTables(Id number, Run& run) {
        run::Trace& trace = run.trace;
        std::string overview;
        if (!extent_.isWhole && !columnsOf(database_, "overviews").empty()) {
            requireColumns(database_, "overviews", {"run", "text"});
            forEachRow(database_, concat("SELECT text FROM overviews WHERE run = ", number),
                       [&](sqlite3_value** cells) { overview = Fields(cells, left_).text(); });
        }
        if (overview.empty() && extent_.sampledRun == 0) {
            readPacked<run::Event>(database_, number, 1, INT32_MAX, left_,
                                   [&](Id, const run::Event& event) { trace.events.add(event); });
            readPacked<run::MemorySample>(
                database_, number, 1, INT32_MAX, left_,
                [&](Id, const run::MemorySample& sample) { trace.memory.add(sample); });
            return;
        }
        Excerpt& excerpt = result_.excerpts[number - 1] =
            readExcerpt(database_, number, extent_.around,
                        extent_.sampledRun != 0 ? mostEventsReadWhole : eventsInExcerpt, left_, trace);
        excerpt.overview = std::move(overview);
        for (Id id = 1; id <= run.selections.size(); ++id)
            run.selections[id].event = excerpt.idOf(run.selections[id].event);
    }

    template <class Row, class Describe>
    void readTable(const char* table, Table<Row>& rows, Describe describe, const std::string& where) {
        Selector selector{columnsOf(database_, table)};
        if (selector.present.empty())
            return;
        constexpr bool isRuns = std::is_same_v<Row, Run>;
        requireColumns(database_, table, {"id", isRuns ? "id" : "run"});
        Row blank{};
        describe(selector, blank);
        const std::string source = table + where;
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

    SQLite::Database database_;
    Allowance left_;
    Extent extent_;
    bool isPacked_;
    SessionInPart result_;
};

SessionInPart readFile(const std::filesystem::path& path, std::optional<std::string> bytes, Extent extent) {
    const auto size = static_cast<std::int64_t>(bytes ? bytes->size() : std::filesystem::file_size(path));
    if (size > maxFileBytes)
        throw UserError(concat(path.string(), " is ", formatBytes(size), ", and the limit for a session is ",
                               formatBytes(maxFileBytes), '.'));
    int version = 0;
    try {
        SQLite::Database database = bytes ? openUntrustedBytes(*bytes) : openUntrusted(path);
        version = database.execAndGet("PRAGMA user_version").getInt();
        if (version < 1)
            throw UserError("it has no format version");
        if (version <= formatVersion)
            return Reader(std::move(database), size, extent).read(version);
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

} // namespace

Session readSession(const std::filesystem::path& path, std::optional<std::string> bytes) {
    return readFile(path, std::move(bytes), {}).session;
}

std::pair<Run, Excerpt> readSample(const std::filesystem::path& path, std::size_t run) {
    SessionInPart read = readFile(path, {}, {.isWhole = false, .sampledRun = static_cast<Id>(run) + 1});
    return {std::move(read.session.runs.at(0)), std::move(read.excerpts.at(run))};
}

SessionInPart readExcerpts(const std::filesystem::path& path, std::optional<std::int64_t> around) {
    return readFile(path, {}, {false, around});
}

} // namespace fusescope::sessions
