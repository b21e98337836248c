#pragma once

#include "core/run/run.h"

namespace fusescope::sessions::format {

/// Brings a run that was read from a file of that version up to today's. The file is left as it is.
/// `hasSetup`: its `runs` has the columns from `rank` on, which were added within format 2.
void migrate(run::Run& run, int version, bool hasSetup);

} // namespace fusescope::sessions::format
