#include "core/support/child_process.h"

#include "core/support/error.h"
#include "core/support/spawn.h"
#include "core/support/text.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

namespace fusescope {
namespace {

using Ends = std::array<int, 2>;

/// Runs between fork and exec, where nothing may allocate. posix_spawn cannot be used instead: it has no way
/// to end the child when this process is killed, and a model would then go on holding its GPU.
[[noreturn]] void becomeChild(pid_t parent, const std::array<int, 3>& streams, char** arguments,
                              char** environment) {
    ::setpgid(0, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent)
        ::_exit(127);
    sigset_t none;
    sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    // A crash leaves no core file, and if memory runs out it is this process that the kernel ends.
    const rlimit noCore{0, 0};
    ::setrlimit(RLIMIT_CORE, &noCore);
    [[maybe_unused]] const auto written =
        ::write(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC), "1000", 4);
    for (int stream = 0; stream < 3; ++stream)
        ::dup2(streams[static_cast<std::size_t>(stream)], stream);
    ::execvpe(arguments[0], arguments, environment);
    ::_exit(127);
}

void closeAll(std::initializer_list<int> descriptors) {
    for (const int descriptor : descriptors)
        if (descriptor >= 0)
            ::close(descriptor);
}

} // namespace

ChildProcess::ChildProcess(std::vector<std::string> command,
                           const std::map<std::string, std::string>& environment,
                           std::function<void(std::string_view)> onErrorText)
    : onErrorText_(std::move(onErrorText)) {
    std::vector<std::string> entries = environmentWith(environment);
    std::vector<char*> entryPointers = pointersTo(entries);
    std::vector<char*> argumentPointers = pointersTo(command);
    // Its input is a socket, because writing to one need not raise SIGPIPE.
    Ends in{-1, -1};
    Ends out{-1, -1};
    Ends err{-1, -1};
    const pid_t parent = ::getpid();
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, in.data()) == 0 &&
        ::pipe2(out.data(), O_CLOEXEC) == 0 && ::pipe2(err.data(), O_CLOEXEC) == 0)
        pid_ = ::fork();
    if (pid_ == 0)
        becomeChild(parent, {in[1], out[1], err[1]}, argumentPointers.data(), entryPointers.data());
    const int error = errno;
    closeAll({in[1], out[1], err[1]});
    if (pid_ < 0) {
        closeAll({in[0], out[0], err[0]});
        throw UserError(
            concat("Cannot start ", command[0], ": ", std::generic_category().message(error), '.'));
    }
    ::setpgid(pid_, pid_); // On both sides, so that the group exists whichever runs first.
    input_ = in[0];
    output_ = out[0];
    errors_ = err[0];
}

ChildProcess::~ChildProcess() {
    // It has not been reaped, so its number cannot belong to another process.
    ::kill(-pid_, SIGKILL);
    ::kill(pid_, SIGKILL);
    while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
    closeAll({input_, output_, errors_});
}

std::string ChildProcess::outputOf(std::vector<std::string> command) {
    ChildProcess child(std::move(command), {}, [](std::string_view) {});
    std::string output;
    while (const auto line = child.readLine(Clock::now() + std::chrono::minutes(1)))
        output += *line + '\n';
    const Exit exit = child.exit().value_or(Exit{1});
    return exit.status == 0 && exit.signal == 0 ? output : "";
}

bool ChildProcess::succeeds(std::vector<std::string> command) {
    ChildProcess process(std::move(command), {}, {});
    process.closeInput();
    while (process.readLine(Clock::time_point::max())) {
    }
    return process.exit_ && process.exit_->status == 0 && process.exit_->signal == 0;
}

void ChildProcess::write(std::string_view text) const {
    while (!text.empty()) {
        const auto sent = ::send(input_, text.data(), text.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return;
        text.remove_prefix(sent < 0 ? 0 : static_cast<std::size_t>(sent));
    }
}

std::size_t ChildProcess::writeSome(std::string_view text) const {
    pollfd stream{input_, POLLOUT, 0};
    ::poll(&stream, 1, 20);
    const auto sent = ::send(input_, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    return sent < 0 ? 0 : static_cast<std::size_t>(sent);
}

void ChildProcess::closeInput() const {
    ::shutdown(input_, SHUT_WR);
}

void ChildProcess::signalAll(int signal) const {
    ::kill(-pid_, signal);
}

void ChildProcess::awaitSilence(Clock::time_point deadline) {
    while (!exit_ && output_ >= 0 && Clock::now() < deadline)
        pump(20);
}

void ChildProcess::terminate() const {
    ::kill(pid_, SIGTERM);
}

std::optional<ChildProcess::Exit> ChildProcess::peekExit() const {
    siginfo_t info{};
    if (::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        return Exit{};
    if (info.si_pid == 0)
        return std::nullopt;
    return info.si_code == CLD_EXITED ? Exit{.status = info.si_status} : Exit{.signal = info.si_status};
}

bool ChildProcess::pump(int timeoutMs) {
    std::array<pollfd, 2> streams{{{errors_, POLLIN, 0}, {output_, POLLIN, 0}}};
    if (::poll(streams.data(), streams.size(), timeoutMs) <= 0)
        return false;
    for (const pollfd& stream : streams) {
        if (stream.revents == 0)
            continue;
        std::array<char, 1 << 16> buffer;
        const auto size = ::read(stream.fd, buffer.data(), buffer.size());
        if (size == 0 || (size < 0 && errno != EINTR)) {
            (stream.fd == output_ ? output_ : errors_) = -1;
            ::close(stream.fd);
        } else if (size > 0 && stream.fd == output_) {
            unread_.append(buffer.data(), static_cast<std::size_t>(size));
        } else if (size > 0 && onErrorText_) {
            onErrorText_({buffer.data(), static_cast<std::size_t>(size)});
        }
    }
    return true;
}

std::optional<std::string> ChildProcess::readLine(Clock::time_point deadline) {
    for (;;) {
        if (const auto end = unread_.find('\n'); end != std::string::npos) {
            std::string line = unread_.substr(0, end);
            unread_.erase(0, end + 1);
            return line;
        }
        if (exit_ || Clock::now() >= deadline)
            return std::nullopt;
        // Programs that it started may keep its pipes open after it has exited, so waiting for the pipes to
        // close could take forever. Ask the system instead, then end those programs and read what is left.
        exit_ = peekExit();
        if (exit_) {
            ::kill(-pid_, SIGKILL);
            for (int reads = 0; reads < 64 && pump(0); ++reads) {
            }
        } else {
            pump(output_ < 0 ? 2 : 20);
        }
    }
}

} // namespace fusescope
