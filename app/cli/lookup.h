#pragma once

#include "app/options/command_line.h"
#include "sessions/session.h"

/// Finds what the arguments name, or throws a UserError that lists what there is.
namespace fusescope::app {

const run::Run& findRun(const sessions::Session& session, const CommandLine& line);
/// Without --pass, the furthest that the plan got.
const ir::Pass& findPass(const ir::Program& program, const CommandLine& line);
const ir::Group& findGroup(const ir::Program& program, int number);

} // namespace fusescope::app
