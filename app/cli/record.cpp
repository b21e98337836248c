#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "capture/record/recording.h"
#include "core/analysis/trial.h"
#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/spawn.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"
#include "importers/job_parts.h"
#include "importers/output.h"
#include "reports/text/report.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

namespace fusescope::app {
namespace {

std::atomic<pid_t> recordedCommand = 0;

/// The terminal sends its own to the command as well, so only those from another process are passed on. One
/// that is ignored here, as under nohup, stays so for both.
void passSignalsOn() {
    struct sigaction passing {};
    passing.sa_flags = SA_SIGINFO | SA_RESTART;
    passing.sa_sigaction = [](int signal, siginfo_t* about, void*) {
        if (about->si_code <= 0 && recordedCommand != 0)
            ::kill(recordedCommand, signal);
    };
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
        if (struct sigaction before{};
            ::sigaction(signal, nullptr, &before) == 0 && before.sa_handler != SIG_IGN)
            ::sigaction(signal, &passing, nullptr);
}

ChildProcess::Exit waitFor(pid_t process) {
    int status = 0;
    while (::waitpid(process, &status, 0) < 0 && errno == EINTR) {
    }
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 0, WIFSIGNALED(status) ? WTERMSIG(status) : 0};
}

/// The logs are then the only copy of the recording.
struct NotSaved : UserError {
    using UserError::UserError;
};

/// How the command ended, for a later `finish-record`.
constexpr auto endingFile = "ending";

sessions::Session collect(const std::filesystem::path& folder, const capture::CaptureResult& result) {
    StatusLine status;
    sessions::Session session = capture::collectRecording(
        folder, result,
        {.progress = [&](const std::string& text) { status.show(text); },
         .printed = [&](std::string_view text) { std::cerr << "fusescope: " << printable(text); }});
    status.clear();
    return session;
}

sessions::Session writeRecording(const std::filesystem::path& folder, const capture::CaptureResult& result,
                                 const std::filesystem::path& given) {
    sessions::Session session = collect(folder, result);
    const std::filesystem::path output = importers::pathOfPart(session, given);
    try {
        importers::saveSession(session, output);
    } catch (const std::exception& error) {
        std::ofstream(folder / endingFile) << static_cast<int>(result.outcome) << ' ' << result.error;
        throw NotSaved(concat(error.what(),
                              "\nThe recording is kept. Make a session of it with: fusescope finish-record ",
                              shellQuote((folder / "").parent_path().string()), " -o OUT.fscope"));
    }
    std::int64_t calls = 0;
    std::int64_t steps = 0;
    for (const run::Run& run : session.runs) {
        calls += run.trace.calls.size();
        steps += run.trace.steps.size();
    }
    std::cerr << "Wrote " << printable(output.string()) << ": " << plural(std::ssize(session.runs), "run")
              << ", " << capture::countsInWords(steps, calls) << ".\n";
    return session;
}

ChildProcess::Exit runOnce(const CommandLine& line, const capture::RecordOptions& options,
                           const std::filesystem::path& folder) {
    recordedCommand = spawn(capture::recordedCommandLine(line.recorded, folder, options),
                            capture::recordingEnvironment(folder, options), Spawned::InOurPlace);
    const ChildProcess::Exit exit = waitFor(recordedCommand);
    recordedCommand = 0;
    return exit;
}

/// The session is saved after each try, so that an interruption loses only that one.
void tryAdvice(const CommandLine& line, sessions::Session session) {
    const std::size_t firstRuns = session.runs.size();
    for (const auto& [setting, position] : analysis::advisedSettings(session.runs)) {
        capture::RecordOptions options = line.recording;
        options.overrides.add(setting);
        std::cerr << "Running it again with " << analysis::settingInWords(setting) << ".\n";
        const TemporaryFolder folder;
        const capture::CaptureResult result = capture::resultOf(runOnce(line, options, folder / ""));
        if (result.outcome == run::Outcome::Cancelled)
            break;
        try {
            session.runs.push_back(
                analysis::tryOf(session.runs[position], collect(folder / "", result).runs, setting));
        } catch (const UserError& error) {
            std::cerr << "fusescope: " << printable(error.what()) << '\n';
            continue;
        }
        importers::saveSession(session, importers::pathOfPart(session, line.output));
    }
    reports::printTrials(
        std::span(session.runs).first(session.runs.size() > firstRuns ? session.runs.size() : 1), std::cerr);
}

ChildProcess::Exit runRecorded(const CommandLine& line) {
    TemporaryFolder folder;
    const std::filesystem::path output = std::filesystem::absolute(line.output);
    // If this process is killed along with the command, that one is left to write the session.
    const pid_t finisher = spawn({programFolder() / "fusescope", "finish-record", folder / "", "-o", output,
                                  "--after", concat(::getpid())},
                                 {}, Spawned::Detached);
    ChildProcess::Exit exit;
    sessions::Session session;
    try {
        passSignalsOn();
        exit = runOnce(line, line.recording, folder / "");
        session = writeRecording(folder / "", capture::resultOf(exit), line.output);
    } catch (const UserError& error) {
        if (dynamic_cast<const NotSaved*>(&error) != nullptr)
            folder.keep();
        std::cerr << "fusescope: " << printable(error.what()) << '\n';
    } catch (const std::system_error& error) {
        exit.status = cannotRun(line.recorded.front(), error.code());
    }
    ::kill(finisher, SIGKILL);
    waitFor(finisher);
    if (line.capture.tryAdvice && !session.runs.empty() &&
        session.runs.front().outcome != run::Outcome::Cancelled)
        tryAdvice(line, std::move(session));
    return exit;
}

} // namespace

int cannotRun(const std::string& program, std::error_code why) {
    std::cerr << "fusescope: Cannot run " << printable(program) << ": " << why.message() << ".\n";
    return why == std::errc::no_such_file_or_directory ? 127 : 126;
}

int record(const CommandLine& line) {
    { // A wrong output is refused before the long part. A job's other machines check the same path meanwhile.
        try {
            const importers::OutputFile trial({line.output, importers::OutputKind::Session});
        } catch (const BeingWritten&) { // NOLINT(bugprone-empty-catch): it can be written, then.
        }
    }
    const ChildProcess::Exit exit = runRecorded(line);
    if (exit.signal == 0)
        return exit.status;
    const rlimit noCore{0, 0};
    ::setrlimit(RLIMIT_CORE, &noCore);
    std::signal(exit.signal, SIG_DFL);
    return std::raise(exit.signal);
}

ExitStatus finishRecord(const CommandLine& line) {
    if (line.files.empty()) {
        const importers::OutputFile trial({line.output, importers::OutputKind::Session});
        return Done;
    }
    while (line.finishAfter != 0 && ::getppid() == line.finishAfter)
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    capture::CaptureResult result =
        line.finishAfter != 0 ? capture::CaptureResult{run::Outcome::Cancelled, "The recording was killed."}
        : line.raised.empty() ? capture::CaptureResult()
                              : capture::CaptureResult{run::Outcome::Raised, line.raised};
    const std::filesystem::path& folder = line.files.front();
    if (!std::filesystem::is_directory(folder))
        throw UserError(concat(folder.string(), " is not a folder. Name the one that `record` kept."));
    std::ifstream ending(folder / endingFile);
    if (int outcome = 0; ending >> outcome && std::getline(ending >> std::ws, result.error, '\0'))
        result.outcome = static_cast<run::Outcome>(outcome);
    const auto removeLogs = [&] {
        if (std::error_code ignored;
            (folder / "").parent_path().filename().string().starts_with("fusescope-"))
            std::filesystem::remove_all(folder, ignored);
    };
    try {
        writeRecording(folder, result, line.output);
    } catch (const NotSaved&) {
        throw;
    } catch (const UserError&) {
        // A folder that the user names may be anyone's.
        if (std::filesystem::exists(folder / capture::recordingMarker) || std::filesystem::is_empty(folder))
            removeLogs();
        throw;
    }
    removeLogs();
    return Done;
}

} // namespace fusescope::app
