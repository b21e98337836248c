#pragma once

#include "core/run/run.h"

namespace fusescope::sessions::format {

/// Brings a run that was read from a file of that version up to today's. The file is left as it is.
void migrate(run::Run& run, int version);

} // namespace fusescope::sessions::format
