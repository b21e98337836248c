#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fusescope {

/// A program spoken to in lines. It has a process group of its own, which the terminal's Ctrl-C does not
/// reach and the destructor kills. It also dies with the thread that started it.
class ChildProcess {
public:
    using Clock = std::chrono::steady_clock;
    struct Exit {
        int status = 0; ///< 127 if the program could not be run.
        int signal = 0; ///< The one that ended it, if any.
    };

    /// `environment` adds to this process's. `onErrorText` is given its standard error during readLine().
    ChildProcess(std::vector<std::string> command, const std::map<std::string, std::string>& environment,
                 std::function<void(std::string_view)> onErrorText);
    ~ChildProcess();
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;

    /// Runs it to its end, unheard.
    static bool succeeds(std::vector<std::string> command);
    /// What it prints on standard output. Empty if it fails, or is silent for a minute.
    static std::string outputOf(std::vector<std::string> command);

    /// Does nothing if it has ended.
    void write(std::string_view text) const;
    /// Waits for a moment at most, and returns how much it took.
    std::size_t writeSome(std::string_view text) const;
    void closeInput() const;
    /// The next line of its standard output; none at the deadline, or once it has ended and all is read.
    std::optional<std::string> readLine(Clock::time_point deadline);
    /// Set once readLine() has seen it end.
    const std::optional<Exit>& exit() const { return exit_; }
    void terminate() const;
    pid_t group() const { return pid_; }
    /// To it and to whatever it started.
    void signalAll(int signal) const;
    /// Until none of those holds its standard output any more.
    void awaitSilence(Clock::time_point deadline);

private:
    /// Returns whether either stream had anything to read.
    bool pump(int timeoutMs);
    std::optional<Exit> peekExit() const;

    pid_t pid_ = -1;
    int input_ = -1;
    int output_ = -1;
    int errors_ = -1;
    std::string unread_;
    std::optional<Exit> exit_;
    std::function<void(std::string_view)> onErrorText_;
};

} // namespace fusescope
