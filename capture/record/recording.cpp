#include "capture/record/recording.h"

#include "capture/local/worker_program.h"
#include "core/analysis/memory/memory_use.h"
#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"
#include "importers/recorded_job.h"
#include "importers/recorded_log.h"
#include "importers/recorded_steps.h"
#include "importers/torch_trace.h"
#include "sessions/log/call_record.h"
#include "sessions/log/read_records.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <set>

namespace fusescope::capture {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = ChildProcess::Clock;

std::vector<fs::path> entriesOf(const fs::path& folder) {
    std::error_code ignored;
    std::vector<fs::path> entries(fs::directory_iterator(folder, ignored), fs::directory_iterator());
    std::ranges::sort(entries);
    return entries;
}

/// The program's own Python builds its Triton kernels once more, for their stages and registers.
void assembleKernels(const fs::path& log, const run::Run& run, const CaptureCallbacks& callbacks) {
    constexpr auto start = "import sys; sys.path[0] = sys.argv[1]\n"
                           "from fusescope.own_process import importing_pytorch\n"
                           "with importing_pytorch(): from fusescope.assembly import main\n"
                           "main(*sys.argv[2:])";
    const int capability =
        run.trace.gpus.empty() ? 90 : run.trace.gpus[1].computeMajor * 10 + run.trace.gpus[1].computeMinor;
    ChildProcess python({run.setup.python, "-B", "-c", start, pythonPackageFolder(), log, concat(capability)},
                        {{"TORCHINDUCTOR_CACHE_DIR", log / "cache"}}, {});
    while (const auto line = python.readLine(Clock::now() + 2min))
        if (callbacks.progress)
            callbacks.progress(*line);
}

/// A log's name starts with its process's id.
std::string processOf(const fs::path& log) {
    return std::string(split(log.filename().string(), '-').front());
}

bool hasSteps(const fs::path& log) {
    return fs::exists(log / "steps.bin");
}

/// The log of the Python program that a log of TorchScript is a part of. Empty for any other.
fs::path leaderOf(const fs::path& log) {
    for (const fs::path& other : hasSteps(log) ? std::vector<fs::path>() : entriesOf(log.parent_path()))
        if (processOf(other) == processOf(log) && hasSteps(other))
            return other;
    return {};
}

/// Its steps are all of TorchScript, whose own run has them.
bool onlyLeads(const fs::path& log) {
    return hasSteps(log) && !fs::exists(log / "calls.bin") &&
           !importers::RecordedSteps(log).hasEagerModel() &&
           std::ranges::any_of(entriesOf(log.parent_path()), [&](const fs::path& other) {
               return processOf(other) == processOf(log) && !hasSteps(other) &&
                      fs::exists(other / "calls.bin");
           });
}

std::optional<run::Run> readRun(const fs::path& log, const CaptureResult& result,
                                const CaptureCallbacks& callbacks) try {
    std::error_code ignored;
    fs::remove(log / "builds.jsonl", ignored); // From an earlier attempt to make the session.
    if (!fs::is_directory(log) || onlyLeads(log))
        return std::nullopt;
    const auto read = [&] {
        return importers::readRecordedLog(log, leaderOf(log), result.outcome != run::Outcome::Completed);
    };
    std::optional<run::Run> run = read();
    if (!run || ((!run->hasRun() || (!hasSteps(log) && run->trace.calls.empty())) &&
                 run->trace.allocations.failures.empty()))
        return std::nullopt;
    if (result.outcome != run::Outcome::Cancelled &&
        std::ranges::count(run->program.groups, ir::Language::Triton, &ir::Group::language) > 0) {
        assembleKernels(log, *run, callbacks);
        run = read();
    }
    sessions::validate(run.value());
    return run;
} catch (const std::exception& error) {
    callbacks.printed(concat("One process's recording could not be read: ", error.what(), '\n'));
    return std::nullopt;
}

void explainUnwatched(const fs::path& marker, const std::vector<run::Run>& runs,
                      const CaptureCallbacks& callbacks) {
    if (std::ranges::any_of(runs, [&](const run::Run& run) {
            return run.setup.printed && marker.stem() == concat(run.process);
        }))
        return;
    std::string libTorch;
    std::string why;
    std::ifstream file(marker);
    std::getline(std::getline(file, libTorch), why);
    callbacks.printed(concat("Process ", marker.stem().string(), " ran TorchScript, which was not recorded: ",
                             !why.empty()
                                 ? why
                                 : concat("there is no recording library for ", libTorch,
                                          ". For PyTorch 2.7 or later, build one with FUSESCOPE_TORCH_DIR=",
                                          shellQuote(fs::path(libTorch).parent_path().parent_path().string()),
                                          " fusescope build-capture"),
                             '\n'));
}

void addOverrides(const fs::path& folder, run::Setup& setup) {
    std::ifstream marker(folder / recordingMarker);
    for (std::string* field : {&setup.mode, &setup.dynamic, &setup.strategy})
        if (std::string given; std::getline(marker, given) && !given.empty())
            *field = given;
    for (std::string given; std::getline(marker, given);)
        setup.config.push_back(given);
}

/// By rank, and then in the order in which they started.
void orderAndLabel(std::vector<run::Run>& runs) {
    std::ranges::stable_sort(runs, {}, [](const run::Run& run) {
        return std::tuple(run.rank, run.process, run.frontend == run::Frontend::Eager, !run.isCompiled());
    });
    for (run::Run& run : runs) {
        showInEnvironment(run);
        if (runs.size() > 1)
            run.label = concat(run.name,
                               run.rank < 0 ? concat(", process ", run.process) : concat(", rank ", run.rank),
                               std::ranges::count(runs, run.process, &run::Run::process) == 1 ? ""
                               : run.isCompiled()                     ? ", torch.compile"
                               : run.frontend == run::Frontend::Eager ? ", eager"
                                                                      : ", TorchScript");
    }
}

} // namespace

std::map<std::string, std::string> recordingEnvironment(const fs::path& folder,
                                                        const RecordOptions& options) {
    const std::vector<fs::path> libraries = recordingLibraryFolders();
    std::vector<std::string> places(libraries.begin(), libraries.end());
    const run::Overrides& overrides = options.overrides;
    std::ofstream(folder / recordingMarker) << overrides.mode << '\n'
                                            << overrides.dynamic << '\n'
                                            << overrides.strategy << '\n'
                                            << join(overrides.config, "\n");
    std::map<std::string, std::string> environment{
        {"FUSESCOPE_RECORD", folder},
        {"FUSESCOPE_RECORD_DEVICE", options.device},
        {"FUSESCOPE_RECORD_CALLS", concat(options.firstCall, ' ', options.lastCall, ' ', options.mostSteps,
                                          ' ', options.mostOptimizerSteps)},
        {"FUSESCOPE_RECORD_VERIFY", options.verify ? "1" : ""},
        {"FUSESCOPE_RECORD_REPRODUCERS",
         options.reproducers.empty() ? "" : fs::absolute(options.reproducers)},
        {"FUSESCOPE_RECORD_KEEP_CACHES", options.keepCaches ? "1" : ""},
        {"FUSESCOPE_RECORD_MODE", overrides.mode},
        {"FUSESCOPE_RECORD_DYNAMIC", overrides.dynamic},
        {"FUSESCOPE_RECORD_SETUP", overrides.inPython()},
        {"FUSESCOPE_RECORD_LIBRARIES", join(places, ":")},
        {"PYTHONPATH", startupPythonPath()}};
    addPreload(libraries.front() / "libfusescope-preload.so", environment);
    if (environmentVariable("KINETO_LOG_LEVEL").empty()) // It would print a line for each of our timelines.
        environment["KINETO_LOG_LEVEL"] = "6";
    // Without the virtual GPU, TorchScript's plans can still be relabelled.
    if (options.device == "preview" && (hasVirtualGpu() || options.gpu.noValues || !options.gpu.name.empty()))
        addVirtualGpu(options.gpu, folder, environment);
    return environment;
}

std::vector<std::string> recordedCommandLine(std::vector<std::string> command, const fs::path& folder,
                                             const RecordOptions& options) {
    return options.gpu.noValues ? withWritesDiscarded(std::move(command), folder) : command;
}

std::string recordingProgress(const fs::path& folder) {
    std::int64_t calls = 0;
    std::int64_t steps = 0;
    std::set<std::string> processes;
    for (const fs::path& log : entriesOf(folder)) {
        calls += sessions::countRecords<sessions::CallRecord>(log / "calls.bin");
        // The last is under way.
        steps +=
            std::max<std::int64_t>(sessions::countRecords<sessions::StepRecord>(log / "steps.bin") - 1, 0);
        if (hasSteps(log) || fs::exists(log / "calls.bin"))
            processes.insert(processOf(log));
    }
    return processes.empty()
               ? "Waiting for the first step"
               : concat(countsInWords(steps, calls),
                        processes.size() > 1 ? concat(" in ", processes.size(), " processes") : "");
}

std::string countsInWords(std::int64_t steps, std::int64_t calls) {
    return concat(steps > 0 ? plural(steps, "step") : "", steps > 0 && calls > 0 ? ", " : "",
                  calls > 0 || steps == 0 ? plural(calls, "call") : "");
}

CaptureResult resultOf(ChildProcess::Exit exit) {
    constexpr int interruptedInShell = 128 + SIGINT;
    if (exit.signal == SIGINT || exit.signal == SIGTERM || exit.status == interruptedInShell)
        return {run::Outcome::Cancelled, "The command was interrupted."};
    if (exit.signal != 0)
        return {run::Outcome::Crashed,
                concat("The command ended by a signal: ", ::strsignal(exit.signal), '.')};
    return exit.status == 0 ? CaptureResult()
                            : CaptureResult{run::Outcome::Raised,
                                            concat("The command ended with exit status ", exit.status, '.')};
}

sessions::Session collectRecording(const fs::path& folder, const CaptureResult& result,
                                   const CaptureCallbacks& callbacks) {
    std::vector<run::Run> runs;
    for (const fs::path& log : entriesOf(folder))
        if (std::optional<run::Run> run = readRun(log, result, callbacks))
            runs.push_back(std::move(*run));
    // On a PyTorch too old for our hooks, torch.compile wrote its own log.
    if (fs::is_directory(folder / "torch_trace"))
        for (const fs::path& log : importers::torchTraceLogsAt(folder / "torch_trace"))
            if (run::Run run = importers::importTorchTrace(log, [](double) {}).run;
                !run.program.plans.empty())
                runs.push_back(std::move(run));
    for (const fs::path& marker : entriesOf(folder))
        if (marker.extension() == ".unwatched")
            explainUnwatched(marker, runs, callbacks);
    try {
        importers::addRecordedJob(folder, result.outcome, runs);
    } catch (const std::exception& error) {
        callbacks.printed(concat("The ranks' collectives could not be read: ", error.what(), '\n'));
    }
    if (runs.empty())
        throw UserError(
            "Nothing was recorded: no module, optimizer, compiled function or TorchScript ran, or Python "
            "ran with -I, -E or -S. Any other loop can mark its steps with fusescope.step().");
    for (run::Run& run : runs) {
        run.outcome = result.outcome;
        run.error = result.error;
        if (analysis::fatalRefusalOf(run) != nullptr)
            run.error.insert(0, "The GPU ran out of memory. ");
        addNotices(folder, run);
        addOverrides(folder, run.setup);
    }
    orderAndLabel(runs);
    return {std::move(runs)};
}

sessions::Session recordShellCommand(const std::string& command, const fs::path& startIn,
                                     const RecordOptions& options, const CaptureCallbacks& callbacks,
                                     const std::atomic<bool>& cancel) {
    constexpr std::size_t keptBytes = 1500;
    constexpr auto timeToEnd = 5s;
    const TemporaryFolder folder;
    std::string said;
    const auto hear = [&](std::string_view text) {
        said += text;
        said.erase(0, said.size() - std::min(said.size(), keptBytes));
        std::cerr << text;
    };
    CaptureResult result;
    {
        const std::string script = concat("cd ", shellQuote(startIn.string()), " || exit\n", command);
        ChildProcess shell(recordedCommandLine({"sh", "-c", script}, folder / "", options),
                           recordingEnvironment(folder / "", options), hear);
        shell.closeInput();
        std::optional<Clock::time_point> interrupted;
        for (auto nextReport = Clock::now();
             !shell.exit() && !(interrupted && Clock::now() > *interrupted + timeToEnd);) {
            if (const auto line = shell.readLine(nextReport))
                hear(*line + '\n');
            if (cancel && !interrupted) {
                interrupted = Clock::now();
                shell.signalAll(SIGINT);
            }
            if (Clock::now() >= nextReport && !interrupted)
                callbacks.progress("Recording: " + recordingProgress(folder / ""));
            nextReport = Clock::now() >= nextReport ? Clock::now() + 250ms : nextReport;
        }
        result = resultOf(interrupted ? ChildProcess::Exit{.signal = SIGINT}
                                      : shell.exit().value_or(ChildProcess::Exit()));
    }
    if (result.outcome != run::Outcome::Completed && result.outcome != run::Outcome::Cancelled)
        result.error += concat(" It last printed:\n", trim(said));
    std::string problems;
    CaptureCallbacks collecting = callbacks;
    collecting.printed = [&](std::string_view text) { problems += text; };
    try {
        sessions::Session session = collectRecording(folder / "", result, collecting);
        if (!problems.empty())
            session.runs.front().warnings.add(std::string(trim(problems)));
        return session;
    } catch (const UserError& error) {
        throw UserError(std::string(trim(concat(error.what(), '\n', problems, result.error))));
    }
}

} // namespace fusescope::capture
