#pragma once

#include "core/run/run.h"

#include <filesystem>
#include <string>

namespace fusescope::importers {

/// A run of the profiled kernels alone. These two throw UserError, with a clause that says why.
run::Run importCounters(const std::filesystem::path& file);
/// Puts them on the kernels of the same names, and returns how many of the run's got any.
int addCounters(const run::Run& counters, run::Run& run);

/// The metrics that are read, as `ncu --metrics` takes them.
std::string countersWanted();

} // namespace fusescope::importers
