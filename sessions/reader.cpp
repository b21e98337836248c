#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/database.h"
#include "sessions/fields.h"
#include "sessions/migrations.h"
#include "sessions/packed_run.h"
#include "sessions/scan.h"
#include "sessions/session.h"
#include "sessions/shared_tables.h"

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

[[noreturn]] void refuseRow(const std::string& table, std::int64_t id, const char* why) {
    throw UserError(concat("row ", id, " of ", table, ": ", why));
}

class Reader {
public:
    explicit Reader(std::shared_ptr<OpenFile> file)
        : file_(std::move(file)), database_(file_->database), left_(file_->left),
          like_(readLikeRuns(database_)), isPacked_(isPacked(database_)),
          hasSums_(columnsOf(database_, "cached_sums") ==
                   std::vector<std::string>{"run", "part", "version", "bytes"}) {}

    Session read(int version) {
        requireColumns(database_, "environment", {"run", "key", "value"});
        Table<Run> runs;
        readTable(
            "runs", runs, [](auto& column, auto& run) { describeRun(column, run); }, "");
        if (runs.empty())
            throw UserError("it holds no run");
        Session session;
        session.runs.reserve(static_cast<std::size_t>(runs.size()));
        for (Id number = 1; number <= runs.size(); ++number) {
            readRun(number, runs[number], session);
            migrate(runs[number], version, std::ranges::count(selectors_.at("runs").present, "rank") > 0);
            session.runs.push_back(std::move(runs[number]));
        }
        const bool staysInFile = run::areLong(session.runs);
        for (Run& run : session.runs) {
            if (!staysInFile) {
                run.trace.events.hold();
                run.trace.memory.hold();
                run.trace.sums = {};
            }
            validate(run);
        }
        return session;
    }

private:
    void readRun(Id number, Run& run, const Session& earlier) {
        const std::string where = concat(" WHERE run = ", number);
        forEachRow(database_, "SELECT key, value FROM environment" + where, [&](sqlite3_value** cells) {
            Fields fields(cells, left_);
            std::string& value = run.environment[std::string(fields.text())];
            value = fields.text();
        });
        forEachSharedTable([&](const char* table, auto member) {
            const auto other = like_.find({table, number});
            if (other == like_.end())
                return;
            if ((copiedBytes_ += bytesRead_[{table, number}] = bytesRead_[{table, other->second}]) >
                maxFileBytes)
                throw UserError(
                    concat("its ranks' graphs are over the limit of ", formatBytes(maxFileBytes), " in all"));
            run.program.*member = earlier.runs[other->second - 1].program.*member;
        });
        forEachTable(run, [&]<class Rows>(const char* table, Rows& rows, auto describe) {
            if ((Packable<typename Rows::value_type> && isPacked_) || like_.contains({table, number}))
                return;
            const auto shared = like_.lower_bound({table, 0});
            const bool isShared = shared != like_.end() && shared->first.first == table;
            const Allowance before = left_;
            readTable(isShared ? concat("stored_", table) : table, rows, describe, where);
            if (isShared)
                bytesRead_[{table, number}] = before.textBytes - left_.textBytes +
                                              (before.graphNodes - left_.graphNodes) * 4 +
                                              rows.size() * std::int64_t{sizeof(typename Rows::value_type)};
        });
        if (isPacked_)
            attachPackedTables(file_, number, hasSums_, run);
    }

    template <class Rows, class Describe>
    void readTable(const std::string& table, Rows& rows, Describe describe, const std::string& where) {
        using Row = typename Rows::value_type;
        constexpr bool isRuns = std::is_same_v<Row, Run>;
        // A job of many ranks asks for each table many times.
        const auto [known, isNew] = selectors_.try_emplace(table);
        Selector& selector = known->second;
        if (isNew && !(selector.present = columnsOf(database_, table)).empty()) {
            requireColumns(database_, table, {"id", isRuns ? "id" : "run"});
            Row blank{};
            describe(selector, blank);
        }
        if (selector.present.empty())
            return;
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

    std::shared_ptr<OpenFile> file_;
    SQLite::Database& database_;
    Allowance& left_;
    LikeRuns like_;
    std::int64_t copiedBytes_ = 0;
    std::map<std::pair<std::string_view, Id>, std::int64_t> bytesRead_; ///< For each table and run, roughly.
    bool isPacked_;
    bool hasSums_;
    std::map<std::string, Selector> selectors_;
};

} // namespace

Session readSession(const std::filesystem::path& path, const std::filesystem::path& shownAs) {
    const std::string name = (shownAs.empty() ? path : shownAs).string();
    const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path));
    if (size > maxFileBytes)
        throw UserError(concat(name, " is ", formatBytes(size), ", and the limit for a session is ",
                               formatBytes(maxFileBytes), '.'));
    int version = 0;
    try {
        SQLite::Database database = openUntrusted(path);
        version = database.execAndGet("PRAGMA user_version").getInt();
        if (version < 1)
            throw UserError("it has no format version");
        if (version <= formatVersion)
            return Reader(std::make_shared<OpenFile>(std::move(database), size, name)).read(version);
    } catch (const UnknownWord& word) {
        throw UserError(
            concat(name, " has ", word.what(),
                   ", which this Fusescope does not know. If a later one wrote it, update Fusescope."));
    } catch (const DamagedSession&) {
        throw;
    } catch (const std::runtime_error& error) {
        throw DamagedSession(name, error);
    }
    throw UserError(concat(name, " is a session of format ", version,
                           ", and this Fusescope reads up to format ", formatVersion, ". Update Fusescope."));
}

} // namespace fusescope::sessions
