#pragma once

#include "core/run/run.h"

namespace fusescope::testing {

/// fusedProgram() with three calls and a fabricated kernel: every table has a row.
run::Run sampleRun();

} // namespace fusescope::testing
