#include "sessions/shared_tables.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "sessions/database.h"

#include <SQLiteCpp/Statement.h>
#include <SQLiteCpp/Transaction.h>

#include <set>

namespace fusescope::sessions::format {

LikeRuns findLikeRuns(const Session& session) {
    // Pipeline stages differ, and each is tried in turn. Past so many, the ranks are simply all different.
    constexpr std::size_t mostKinds = 64;
    LikeRuns like;
    forEachSharedTable([&](const char* table, auto member) {
        std::vector<Id> distinct;
        for (Id number = 0; const run::Run& run : session.runs) {
            ++number;
            if (run.rank < 0 || (run.program.*member).empty())
                continue;
            const auto same = std::ranges::find_if(distinct, [&](Id other) {
                return session.runs[other - 1].program.*member == run.program.*member;
            });
            if (same != distinct.end())
                like[{table, number}] = *same;
            else if (distinct.size() < mostKinds)
                distinct.push_back(number);
        }
    });
    return like;
}

void writeLikeRuns(SQLite::Database& database, const LikeRuns& like) {
    if (like.empty())
        return;
    SQLite::Transaction transaction(database);
    // The other views must go on naming the table, which becomes a view itself.
    database.exec("PRAGMA legacy_alter_table = ON;"
                  "CREATE TABLE like_runs (name TEXT, run INTEGER, like_run INTEGER, PRIMARY KEY (name, "
                  "run)) WITHOUT ROWID");
    SQLite::Statement insert(database, "INSERT INTO like_runs VALUES (?, ?, ?)");
    std::set<std::string> tables;
    for (const auto& [key, other] : like) {
        insert.bind(1, *tables.insert(key.first).first);
        insert.bind(2, key.second);
        insert.bind(3, other);
        insert.exec();
        insert.reset();
    }
    for (const std::string& table : tables) {
        std::vector<std::string> columns = columnsOf(database, table);
        columns.erase(columns.begin());
        database.exec(concat("ALTER TABLE ", table, " RENAME TO stored_", table, "; CREATE VIEW ", table,
                             " AS SELECT r.id AS run, t.", join(columns, ", t."), " FROM runs r JOIN stored_",
                             table,
                             " t ON t.run = coalesce((SELECT like_run FROM like_runs l WHERE l.name = '",
                             table, "' AND l.run = r.id), r.id)"));
    }
    transaction.commit();
}

LikeRuns readLikeRuns(SQLite::Database& database) {
    constexpr std::size_t mostRows = 200'000;
    LikeRuns like;
    if (columnsOf(database, "like_runs").empty())
        return like;
    requireColumns(database, "like_runs", {"name", "run", "like_run"});
    for (SQLite::Statement rows(database, "SELECT substr(name, 1, 40), run, like_run FROM like_runs");
         rows.executeStep();) {
        const Id run = rows.getColumn(1).getInt();
        const Id other = like[{rows.getColumn(0).getString(), run}] = rows.getColumn(2).getInt();
        if (other < 1 || other >= run || like.size() > mostRows)
            throw UserError("a row of like_runs names no earlier run");
    }
    return like;
}

} // namespace fusescope::sessions::format
