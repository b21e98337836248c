#pragma once

#include "app/options/command_line.h"
#include "core/ir/program.h"

#include <ostream>

namespace fusescope::app {

/// `export --format svg` and `dot`. Throws UserError, as it always does in a build without Graphviz.
void writeGraph(const ir::Program& program, const CommandLine& line, std::ostream& out);

} // namespace fusescope::app
