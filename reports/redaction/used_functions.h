#pragma once

#include "core/ir/program.h"

namespace fusescope::reports {

/// Empties each line of the program's sources that is outside the functions which its locations are in, such
/// as a token at the top of a script. Lines keep their numbers. Of a location outside every function, only
/// its statement stays.
void keepOnlyFunctionsUsed(ir::Program& program);

} // namespace fusescope::reports
