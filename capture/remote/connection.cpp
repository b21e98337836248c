#include "capture/remote/connection.h"

#include "core/support/installation.h"
#include "core/support/text.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

namespace fusescope::capture::remote {
namespace {

using namespace std::chrono_literals;

constexpr int notFound = 127; // A shell's status for a missing command.
constexpr int sshFailed = 255;

std::vector<std::string> commandFor(const run::Request& request, bool mayAsk) {
    const std::string& named = request.remoteFusescope;
    if (request.remote.empty())
        return {"/bin/sh", "-c",
                concat(request.launcher, ' ',
                       named.empty() ? shellQuote((programFolder() / "fusescope").string()) : named,
                       " serve")};
    std::vector<std::string> words{"ssh"};
    if (const char* own = std::getenv("FUSESCOPE_SSH"); own && *own)
        words = {"/bin/sh", "-c", concat("exec ", own, " \"$@\""), "sh"};
    // As scp does, it sets aside what a user's configuration has for interactive logins.
    words.insert(words.end(), {"-T", "-x", "-oClearAllForwardings=yes", "-oRemoteCommand=none"});
    if (!mayAsk)
        words.emplace_back("-oBatchMode=yes");
    words.insert(words.end(), {"--", request.remote, (named.empty() ? "fusescope" : named) + " serve"});
    return words;
}

} // namespace

Connection::Terminal::Terminal()
    : descriptor_(::open("/dev/tty", O_RDWR | O_CLOEXEC)),
      foreground_(descriptor_ >= 0 && ::tcgetpgrp(descriptor_) == ::getpgrp()) {}

Connection::Terminal::~Terminal() {
    takeBack();
    if (descriptor_ >= 0)
        ::close(descriptor_);
}

void Connection::Terminal::giveTo(pid_t group) const {
    sigset_t stop;
    sigset_t before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    ::pthread_sigmask(SIG_BLOCK, &stop, &before);
    ::tcsetpgrp(descriptor_, group);
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Connection::Terminal::lendTo(pid_t group) {
    lent_ = foreground_;
    if (lent_)
        giveTo(group);
}

void Connection::Terminal::takeBack() {
    if (std::exchange(lent_, false))
        giveTo(::getpgrp());
}

Connection::Connection(const run::Request& request, std::function<void(std::string_view)> onSaid)
    : request_(request), onSaid_(std::move(onSaid)),
      process_(commandFor(request, !terminal_.isInBackground()), {},
               [this](std::string_view text) { noteSaid(text); }) {
    if (!request.remote.empty())
        terminal_.lendTo(process_.group());
}

// The end of its input makes the server clean up and leave. A launcher whose job is still queued is not
// reading, and withdraws the job on SIGTERM.
Connection::~Connection() {
    onSaid_ = nullptr;
    process_.closeInput();
    if (answered_ && endsWithin(5s))
        return;
    process_.signalAll(SIGTERM);
    // A shell that dies first would have the launcher under it killed before it could withdraw anything.
    process_.awaitSilence(Clock::now() + 3s);
}

bool Connection::endsWithin(Clock::duration time) {
    const auto deadline = Clock::now() + time;
    while (process_.readLine(deadline) && Clock::now() < deadline) {
    }
    return hasEnded();
}

std::size_t Connection::writeSome(std::string_view bytes) {
    return process_.writeSome(bytes);
}

std::optional<std::string> Connection::readLine() {
    if (terminal_.isLent()) // ssh is stopped if it asked before it had the terminal, or by Ctrl-Z.
        process_.signalAll(SIGCONT);
    return process_.readLine(Clock::now() + 10ms);
}

void Connection::noteSaid(std::string_view text) {
    constexpr std::size_t kept = 600;
    lastSaid_ += text;
    lastSaid_.erase(0, lastSaid_.size() - std::min(lastSaid_.size(), kept));
    if (onSaid_)
        onSaid_(text);
}

void Connection::noteAnswered() {
    answered_ = true;
    lastSaid_.clear();
    terminal_.takeBack();
}

bool Connection::wasInterrupted() const {
    return process_.exit().value_or(ChildProcess::Exit{}).signal == SIGINT;
}

std::string Connection::explainSilence(int status) const {
    const std::string& host = request_.remote;
    if (host.empty())
        return concat("The launcher (", request_.launcher, ") ended with status ", status,
                      " before Fusescope had started. ",
                      "It must run its command to the end with its standard input and output, as srun does.");
    if (status == sshFailed)
        return concat("Cannot reach ", host, " over ssh. Check that `ssh ", host, "` works.");
    if (status == notFound && lastSaid_.empty())
        return "--remote needs ssh, which is not installed here.";
    return concat(status == notFound ? "There is no fusescope on " : "Fusescope did not start on ", host,
                  ". Install it there, or say how to start it, as in --remote-fusescope "
                  "'~/fusescope/build/bin/fusescope'.");
}

std::string Connection::explain(const Dropped& dropped) const {
    const ChildProcess::Exit exit = process_.exit().value_or(ChildProcess::Exit{});
    std::string text =
        !answered_ ? explainSilence(exit.signal != 0 ? 128 + exit.signal : exit.status)
        : request_.remote.empty()
            ? concat("The launcher (", request_.launcher, ") lost its job before the session came back.")
            : concat("The connection to ", request_.remote, " dropped before the session came back.");
    if (*dropped.what())
        text += concat(' ', dropped.what());
    const std::string_view said = trim(lastSaid_);
    return concat(text, " Nothing was written.", said.empty() ? "" : " It said:\n", said);
}

} // namespace fusescope::capture::remote
