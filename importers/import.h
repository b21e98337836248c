#pragma once

#include "sessions/session.h"

#include <functional>

namespace fusescope::importers {

/// For one file, packed or unpacked.
inline constexpr std::int64_t maxTraceBytes = 16'000'000'000;

/// Told the share that is done, from 0 to 1, on any thread. It may throw to stop the import.
using ImportProgress = std::function<void(double done)>;

/// Reads PyTorch profiler traces, gzipped or not, Nsight Systems SQLite exports and IR text: one run for each
/// file, in order of rank. What had to be left out is in each run's warnings. Throws UserError.
sessions::Session importTraces(const std::vector<std::filesystem::path>& files,
                               const ImportProgress& progress = {});

/// Whether each is a profiler's trace or an Nsight Systems export.
bool areTimelines(const std::vector<std::filesystem::path>& files);
/// As importTraces() for such files, in memory that does not grow with their events.
std::vector<sessions::StreamedRun> streamTimelines(const std::vector<std::filesystem::path>& files,
                                                   const ImportProgress& progress);

/// Puts Nsight Compute's counters on the session's kernels. Throws UserError.
void importCountersInto(const std::filesystem::path& file, sessions::Session& session);

} // namespace fusescope::importers
