#pragma once

#include "sessions/session.h"

#include <SQLiteCpp/Database.h>

/// A session as a database to query, whatever file it came from. It is made from what was read, so nothing of
/// a stranger's file runs.
namespace fusescope::sessions {

/// A temporary database with the documented tables and views, but for `events` and `memory_samples`.
SQLite::Database copyShortTables(const Session& session);
/// Adds those two, which read the session's rows where they are. It must outlive the database.
void addLongTables(SQLite::Database& database, const Session& session);

} // namespace fusescope::sessions
