#include "app/cli/commands.h"

#include "app/cli/terminal.h"
#include "core/support/error.h"
#include "sessions/checkup.h"
#include "sessions/worker_program.h"

#include <iostream>

namespace fusescope::app {

ExitStatus buildCapture(const CommandLine& line) {
    const sessions::TorchPackage torch = sessions::findTorch();
    if (line.force || !sessions::whyCaptureFails().empty()) {
        std::cerr << "Building capture for " << printable(torch.label()) << ". This takes a few minutes.\n";
        StatusLine status;
        sessions::buildWorker(
            torch, [&](const std::string& text) { status.show(text); }, catchInterrupts());
        if (const std::string why = sessions::whyCaptureFails(); !why.empty())
            throw UserError("It was built, but does not start. " + why);
    }
    std::cout << "Capture is ready for PyTorch " << printable(torch.version) << ": "
              << sessions::findWorker().path.string() << '\n';
    return Done;
}

} // namespace fusescope::app
