#pragma once

#include "core/run/run.h"

namespace fusescope::importers {

/// Replaying a CUDA graph runs none of the code that marks nodes, so its work is known only by its plan. This
/// gives each piece its node, by name and order. A group's kernel has the name that Inductor gave it, and a
/// library call's have the names that they had when the plan last ran without the graph.
void linkGraphReplays(run::Run& run);

} // namespace fusescope::importers
