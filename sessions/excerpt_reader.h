#pragma once

#include "sessions/excerpt.h"
#include "sessions/packing.h"

#include <optional>

namespace fusescope::sessions::format {

/// Fills a trace that has its calls with the events and memory samples near a time, in whole calls where it
/// has any.
Excerpt readExcerpt(SQLite::Database& database, Id run, std::optional<std::int64_t> around, Id events,
                    Allowance& left, run::Trace& trace);

} // namespace fusescope::sessions::format
