#pragma once

#include "core/run/run.h"

#include <filesystem>

namespace fusescope::importers {

/// Makes plans of the eager ops that python/fusescope/eager_ops.py wrote of one step, and puts the ops of
/// every step of that kind on their nodes.
void addEagerGraph(run::Run& run, const std::string& kind, const std::filesystem::path& file);

} // namespace fusescope::importers
