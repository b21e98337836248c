#include "reports/text/text_table.h"

#include "core/support/text.h"
#include "core/support/unicode.h"

#include <algorithm>
#include <utility>

namespace fusescope::reports {

std::string printable(std::string_view text) {
    std::u32string safe;
    for (const char32_t letter : codePointsOf(text)) {
        if (letter == '\n' && safe.ends_with('\r'))
            safe.pop_back();
        safe += letter;
    }
    std::ranges::replace_if(
        safe,
        [](char32_t letter) {
            return (letter < ' ' && letter != '\n' && letter != '\t') || (letter >= 0x7f && letter < 0xa0);
        },
        '?');
    return utf8Of(safe);
}

std::string printableLine(std::string_view text, std::size_t width) {
    std::u32string line = codePointsOf(printable(text));
    std::ranges::replace_if(
        line, [](char32_t letter) { return letter == '\n' || letter == '\t'; }, ' ');
    return utf8Of(line.size() <= width ? line : line.substr(0, width - 3) + U"...");
}

void printWrapped(std::string_view text, std::ostream& out, std::size_t indent) {
    constexpr std::size_t width = 100;
    std::string line;
    for (const std::string_view word : split(text, ' ')) {
        if (!line.empty() && indent + line.size() + word.size() >= width)
            out << std::string(indent, ' ') << printable(std::exchange(line, {})) << '\n';
        line += concat(line.empty() ? "" : " ", word);
    }
    out << std::string(indent, ' ') << printable(line) << '\n';
}

void printIndented(const std::string& text, std::ostream& out) {
    for (const std::string_view line : split(trim(text), '\n'))
        out << "    " << printable(line) << '\n';
}

TextTable::TextTable(std::vector<std::string> headings) {
    for (std::string& heading : headings) {
        toRight_.push_back(heading.ends_with('>'));
        if (toRight_.back())
            heading.pop_back();
    }
    add(std::move(headings));
}

void TextTable::add(std::vector<std::string> cells, std::size_t maxWidth) {
    cells.resize(toRight_.size());
    for (std::string& cell : cells)
        cell = printableLine(cell, maxWidth);
    rows_.push_back(std::move(cells));
}

void TextTable::print(std::ostream& out) const {
    std::vector<std::size_t> widths(toRight_.size());
    for (const auto& row : rows_)
        for (std::size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], codePointsOf(row[column]).size());
    for (const auto& row : rows_) {
        std::string line;
        for (std::size_t column = 0; column < row.size(); ++column) {
            const std::string padding(widths[column] - codePointsOf(row[column]).size(), ' ');
            line += "  " + (toRight_[column] ? padding + row[column] : row[column] + padding);
        }
        out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
    }
}

} // namespace fusescope::reports
