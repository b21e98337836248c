#pragma once

#include "app/options/command_line.h"

/// Each throws UserError for what ends in ExitStatus::BadInput.
namespace fusescope::app {

/// Becomes `fusescope-gui` with the same arguments. Where there can be no window, it prints the report.
ExitStatus openWindow(const CommandLine& line, char** argv);
ExitStatus capture(const CommandLine& line);
ExitStatus report(const CommandLine& line);
ExitStatus show(const CommandLine& line);

} // namespace fusescope::app
