#include "app/cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>

namespace fusescope::app {
namespace {

std::atomic<bool> interrupted = false;
std::array<std::string, 2> unfinished;

void onInterrupt(void (*handler)(int)) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP})
        if (std::signal(signal, handler) == SIG_IGN && signal == SIGHUP)
            std::signal(signal, SIG_IGN); // Under nohup.
}

bool startsCharacter(char byte) {
    return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80;
}

std::size_t widthOf(std::string_view text) {
    return static_cast<std::size_t>(std::ranges::count_if(text, startsCharacter));
}

std::string oneLine(std::string_view text, std::size_t width) {
    std::string line = printable(text);
    std::ranges::replace_if(
        line, [](char letter) { return letter == '\n' || letter == '\t'; }, ' ');
    if (widthOf(line) <= width)
        return line;
    std::size_t end = 0;
    for (std::size_t characters = 0; characters + 3 < width || !startsCharacter(line[end]); ++end)
        characters += startsCharacter(line[end]) ? 1 : 0;
    return line.substr(0, end) + "...";
}

} // namespace

std::string printable(std::string_view text) {
    std::string safe;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const auto code = static_cast<unsigned char>(text[at]);
        const bool isWideControl = code == 0xc2 && at + 1 < text.size() &&
                                   (static_cast<unsigned char>(text[at + 1]) & 0xe0U) == 0x80;
        const bool isControl = (code < ' ' && code != '\n' && code != '\t') || code == 0x7f;
        if (text.substr(at, 2) != "\r\n")
            safe += isControl || isWideControl ? '?' : text[at];
        at += isWideControl ? 1 : 0;
    }
    return safe;
}

const std::atomic<bool>& catchInterrupts() {
    onInterrupt([](int) { interrupted = true; });
    return interrupted;
}

void removeOnInterrupt(const std::filesystem::path& file) {
    unfinished = {file.string(), file.string() + "-journal"};
    onInterrupt([](int signal) {
        for (const std::string& path : unfinished)
            ::unlink(path.c_str());
        std::signal(signal, SIG_DFL);
        std::raise(signal);
    });
}

void StatusLine::show(std::string_view text) {
    winsize size{};
    if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < 20)
        return;
    std::cerr << "\r\x1b[K" + oneLine(text, size.ws_col - 1U) << std::flush;
    shown_ = true;
}

void StatusLine::clear() {
    if (shown_)
        std::cerr << "\r\x1b[K" << std::flush;
    shown_ = false;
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
        cell = oneLine(cell, maxWidth);
    rows_.push_back(std::move(cells));
}

void TextTable::print(std::ostream& out) const {
    std::vector<std::size_t> widths(toRight_.size());
    for (const auto& row : rows_)
        for (std::size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], widthOf(row[column]));
    for (const auto& row : rows_) {
        std::string line;
        for (std::size_t column = 0; column < row.size(); ++column) {
            const std::string padding(widths[column] - widthOf(row[column]), ' ');
            line += "  " + (toRight_[column] ? padding + row[column] : row[column] + padding);
        }
        out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
    }
}

} // namespace fusescope::app
