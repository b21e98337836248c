#pragma once

#include "sessions/tables.h"

namespace fusescope::sessions::format {

/// What validate() checks of each row by itself, for a page of rows that stay in their file.
void validateRows(const std::vector<run::Event>& events, Id first, const EventLimits& limits);
void validateRows(const std::vector<run::MemorySample>& samples, Id first, const EventLimits& limits);

} // namespace fusescope::sessions::format
