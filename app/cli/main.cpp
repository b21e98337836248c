#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "capture/interface/capture.h"
#include "capture/remote/remote.h"
#include "core/support/error.h"

#include <csignal>
#include <iostream>

using namespace fusescope::app;

namespace {

int run(const CommandLine& line, char** argv) {
    switch (line.command) {
    case Command::Capture:
        return capture(line);
    case Command::Record:
        return record(line);
    case Command::Fit:
        return fit(line);
    case Command::FinishRecord:
        return finishRecord(line);
    case Command::Report:
        return report(line);
    case Command::Query:
        return query(line);
    case Command::Show:
        return show(line);
    case Command::Import:
        return importFiles(line);
    case Command::Export:
        return exportSession(line);
    case Command::Diff:
        return diff(line);
    case Command::Doctor:
        return doctor();
    case Command::BuildCapture:
        return buildCapture(line);
    case Command::BuildValues:
        return buildValues(line);
    case Command::PreviewEnvironment:
        return printPreviewEnvironment(line);
    case Command::DiscardWrites:
        return runWithWritesDiscarded(line);
    case Command::Serve:
        fusescope::capture::serve(fusescope::capture::capture, catchInterrupts());
        return Done;
    case Command::Window:
        break;
    }
    return openWindow(line, argv);
}

} // namespace

int main(int argc, char** argv) try {
    std::signal(SIGXFSZ, SIG_IGN); // Reaching a file size limit is then an error like a full disk.
    const auto line = parseCommandLine(argc, argv);
    const int status = line ? run(*line, argv) : Done;
    if (!std::cout.flush())
        throw fusescope::UserError("Cannot write to standard output.");
    return status;
} catch (const std::bad_alloc&) {
    std::cerr << "fusescope: There is not enough memory for this file.\n";
    return BadInput;
} catch (const std::exception& error) {
    std::cerr << "fusescope: " << printable(error.what()) << '\n';
    return BadInput;
}
