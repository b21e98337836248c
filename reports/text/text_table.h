#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace fusescope::reports {

/// Replaces control characters other than line breaks and tabs, so that text from a model or a trace cannot
/// drive the terminal.
std::string printable(std::string_view text);

/// The same on one line, and cut to so many characters.
std::string printableLine(std::string_view text, std::size_t width);

/// Lines of at most 100 characters, each after `indent` spaces.
void printWrapped(std::string_view text, std::ostream& out, std::size_t indent);
/// Lines of code, as they are.
void printIndented(const std::string& text, std::ostream& out);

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

} // namespace fusescope::reports
