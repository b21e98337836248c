#pragma once

#include "app/options/command_line.h"
#include "sessions/session.h"

/// Each throws UserError for what ends in ExitStatus::BadInput.
namespace fusescope::app {

/// Becomes `fusescope-gui` with the same arguments. Where there can be no window, it prints the report.
ExitStatus openWindow(const CommandLine& line, char** argv);
ExitStatus capture(const CommandLine& line);
/// Returns the command's own exit status.
int record(const CommandLine& line);
/// Says so, and returns the status that a shell would.
int cannotRun(const std::string& program, std::error_code why);
ExitStatus buildValues(const CommandLine& line);
ExitStatus printPreviewEnvironment(const CommandLine& line);
int runWithWritesDiscarded(const CommandLine& line);
ExitStatus fit(const CommandLine& line);
ExitStatus finishRecord(const CommandLine& line);
ExitStatus report(const CommandLine& line);
ExitStatus query(const CommandLine& line);
ExitStatus show(const CommandLine& line);
ExitStatus importFiles(const CommandLine& line);
ExitStatus exportSession(const CommandLine& line);
ExitStatus diff(const CommandLine& line);
ExitStatus doctor();
ExitStatus buildCapture(const CommandLine& line);

/// The session that the arguments name, or their traces imported.
sessions::Session load(const CommandLine& line);

} // namespace fusescope::app
