#pragma once

#include "core/run/run.h"

#include <filesystem>

namespace fusescope::importers {

/// Gives the runs of a recording their ranks and collectives, from what python/fusescope/job_watch.py wrote
/// into its folder. A rank that never got to a step gets a run of its own.
void addRecordedJob(const std::filesystem::path& folder, run::Outcome outcome, std::vector<run::Run>& runs);

} // namespace fusescope::importers
