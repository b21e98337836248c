#pragma once

#include "sessions/session.h"

#include <SQLiteCpp/Database.h>

#include <map>

/// A job's ranks mostly have the same graphs and sources. A table of those is stored once for all the runs
/// that have it alike, as `stored_NAME`, and a view under its own name shows it for each of them.
namespace fusescope::sessions::format {

/// For a table and a run, the earlier run that has the same rows.
using LikeRuns = std::map<std::pair<std::string, Id>, Id>;

LikeRuns findLikeRuns(const Session& session);
/// Once the rows of the other runs are written.
void writeLikeRuns(SQLite::Database& database, const LikeRuns& like);
/// Throws UserError.
LikeRuns readLikeRuns(SQLite::Database& database);

/// Calls `visit(name, member)` for each table of a Program that can be shared.
template <class Visit>
void forEachSharedTable(Visit visit) {
    using ir::Program;
    visit("modules", &Program::modules);
    visit("sources", &Program::sources);
    visit("locations", &Program::locations);
    visit("nodes", &Program::nodes);
    visit("value_names", &Program::values);
    visit("types", &Program::types);
    visit("node_versions", &Program::versions);
    visit("graphs", &Program::graphs);
    visit("fusion_groups", &Program::groups);
    visit("kernel_builds", &Program::builds);
}

} // namespace fusescope::sessions::format
