#include "app/cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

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

} // namespace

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
    std::cerr << "\r\x1b[K" + reports::printableLine(text, size.ws_col - 1U) << std::flush;
    shown_ = true;
}

void StatusLine::clear() {
    if (shown_)
        std::cerr << "\r\x1b[K" << std::flush;
    shown_ = false;
}

} // namespace fusescope::app
