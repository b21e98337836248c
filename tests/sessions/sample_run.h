#pragma once

#include "core/profiler/run.h"

namespace fusescope::testing {

/// fusedProgram() with three calls and a fabricated kernel: every table has a row.
profiler::Run sampleRun();

} // namespace fusescope::testing
