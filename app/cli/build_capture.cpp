#include "app/cli/commands.h"

#include "app/cli/terminal.h"
#include "capture/doctor.h"
#include "capture/local/worker_program.h"
#include "core/support/error.h"

#include <iostream>

namespace fusescope::app {

ExitStatus buildCapture(const CommandLine& line) {
    const capture::TorchPackage torch = capture::findTorch();
    if (line.force || !capture::whyCaptureFails().empty()) {
        std::cerr << "Building capture for " << printable(torch.label()) << ". This takes a few minutes.\n";
        StatusLine status;
        capture::buildWorker(
            torch, [&](const std::string& text) { status.show(text); }, catchInterrupts());
        if (const std::string why = capture::whyCaptureFails(); !why.empty())
            throw UserError("It was built, but does not start. " + why);
    }
    std::cout << "Capture is ready for PyTorch " << printable(torch.version) << ": "
              << capture::findWorker().path.string() << '\n';
    return Done;
}

} // namespace fusescope::app
