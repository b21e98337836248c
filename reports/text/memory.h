#pragma once

#include "core/analysis/memory/memory_use.h"

#include <ostream>

namespace fusescope::reports {

/// The peak by kind, its largest holders, and what the compiled plans save.
void printMemory(const run::Run& run, std::ostream& out);

} // namespace fusescope::reports
