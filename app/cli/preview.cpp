// The commands that preview's own processes run. Users need none of them.

#include "app/cli/commands.h"
#include "capture/local/discarded_writes.h"
#include "capture/local/virtual_gpu.h"
#include "core/support/spawn.h"
#include "core/support/text.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <csignal>
#include <iostream>

namespace fusescope::app {

ExitStatus buildValues(const CommandLine& line) {
    ::setenv("FUSESCOPE_TORCH_DIR", line.files.front().c_str(), 1);
    std::cout << capture::buildValuesLibrary(capture::findTorch()).string();
    return Done;
}

ExitStatus printPreviewEnvironment(const CommandLine& line) {
    std::map<std::string, std::string> environment;
    capture::addVirtualGpu(line.recording.gpu, line.files.front(), environment);
    std::cout << nlohmann::json(environment);
    return Done;
}

int runWithWritesDiscarded(const CommandLine& line) {
    capture::discardWrites(line.files);
    std::vector<std::string> command = line.recorded;
    std::signal(SIGXFSZ, SIG_DFL);
    ::execvp(command.front().c_str(), pointersTo(command).data());
    return cannotRun(command.front(), std::error_code(errno, std::generic_category()));
}

} // namespace fusescope::app
