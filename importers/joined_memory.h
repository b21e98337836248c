#pragma once

#include "core/run/run.h"

namespace fusescope::importers {

/// Gives a run the allocations of another, a snapshot or a trace of the same program, in place of its own. A
/// block is put on the node that has its op and its line.
void joinMemory(const run::Run& source, run::Run& run);

} // namespace fusescope::importers
