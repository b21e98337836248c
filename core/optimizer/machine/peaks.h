#pragma once

#include "core/optimizer/machine/machine.h"
#include "core/run/run.h"

namespace fusescope::optimizer {

/// Times a large copy, and a matmul in each dtype that the run has. python/fusescope/peaks.py does
/// the same.
void measurePeaks(const Machine& machine, run::Run& run);

} // namespace fusescope::optimizer
