#pragma once

#include "sessions/session.h"

#include <functional>

namespace fusescope::importers {

/// For one file, packed or unpacked.
inline constexpr std::int64_t maxTraceBytes = 16'000'000'000;

/// Told the share that is done, from 0 to 1, on any thread. It may throw to stop the import.
using ImportProgress = std::function<void(double done)>;

/// Reads PyTorch profiler traces, gzipped or not, Nsight Systems SQLite exports, memory snapshots and IR
/// text: one run for each file, in order of rank. A snapshot beside one other file, which may be a session,
/// is joined to that. What had to be left out is in each run's warnings. Events that are too many to hold
/// wait in a temporary file. Throws UserError.
sessions::Session importTraces(const std::vector<std::filesystem::path>& files,
                               const ImportProgress& progress = {});

/// Puts Nsight Compute's counters on the session's kernels. Throws UserError.
void importCountersInto(const std::filesystem::path& file, sessions::Session& session);

} // namespace fusescope::importers
