#pragma once

#include <atomic>
#include <filesystem>
#include <ostream>
#include <string>
#include <vector>

namespace fusescope::app {

/// Replaces control characters other than line breaks and tabs, so that text from a model or a trace cannot
/// drive the terminal.
std::string printable(std::string_view text);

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

/// Columns of text. Headings that end in '>' are aligned to the right, with their cells.
class TextTable {
public:
    explicit TextTable(std::vector<std::string> headings);

    /// Kernels' names may differ only after the first hundred characters.
    static constexpr std::size_t kernelWidth = 160;

    /// Longer cells are cut.
    void add(std::vector<std::string> cells, std::size_t maxWidth = 72);
    void print(std::ostream& out) const;

private:
    std::vector<bool> toRight_;
    std::vector<std::vector<std::string>> rows_;
};

} // namespace fusescope::app
