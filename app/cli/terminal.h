#pragma once

#include "reports/text/text_table.h"

#include <atomic>
#include <filesystem>
#include <string>

namespace fusescope::app {

using reports::printable;
using reports::TextTable;

/// From now on Ctrl-C, SIGTERM and SIGHUP set the returned flag instead of ending the process.
const std::atomic<bool>& catchInterrupts();

/// From now on they remove this unfinished file, and its journal, as they end the process.
void removeOnInterrupt(const std::filesystem::path& file);

/// One line of standard error that each message overwrites. It stays silent unless that is a terminal.
class StatusLine {
public:
    ~StatusLine() { clear(); }

    void show(std::string_view text);
    void clear();

private:
    bool shown_ = false;
};

} // namespace fusescope::app
