#pragma once

#include "importers/recorded_steps.h"
#include "sessions/log/log_writer.h"

namespace fusescope::importers {

/// Adds the phases and the profiler's traces of the calls, `call-N.json` in the folder, with every event on
/// its node. The calls' times must be on the Unix clock, and count from the first afterwards.
/// Returns the run's time 0 on the Unix clock, if anything ran.
std::optional<std::int64_t> addRecordedTimeline(run::Run& run,
                                                const std::vector<sessions::LoggedPhase>& phases,
                                                const std::filesystem::path& folder,
                                                const RecordedSteps& steps);

} // namespace fusescope::importers
