#pragma once

#include "core/analysis/overview.h"

#include <SQLiteCpp/Database.h>

/// The analysis's answers as tables: see docs/query.md. Their rows are those of the JSON report.
namespace fusescope::reports {

/// With no rows yet. One that has the name of a session's table adds its columns to that.
void createComputedTables(SQLite::Database& database);
/// It does nothing for a table that is not computed.
void fillComputedTable(SQLite::Database& database, const std::string& name,
                       const std::function<const analysis::Overview&(std::size_t run)>& overviewOf,
                       std::size_t runs);

} // namespace fusescope::reports
