#include "importers/import.h"

#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/bundle.h"
#include "importers/file_kind.h"
#include "importers/importers.h"
#include "importers/ir_text.h"
#include "importers/job_parts.h"
#include "importers/joined_memory.h"
#include "importers/nsight_counters.h"
#include "importers/torch_trace.h"
#include "importers/trace_event.h"
#include "importers/trace_set.h"

#include <algorithm>
#include <deque>
#include <future>

namespace fusescope::importers {
namespace {

namespace fs = std::filesystem;

/// Carries what the caller's progress function threw past the handler that words this module's errors.
struct Stopped {
    std::exception_ptr reason;
};

template <class Action>
auto whileImporting(const fs::path& file, const Action& action) {
    try {
        return action();
    } catch (const UserError& error) {
        throw UserError(concat("Cannot import ", file == standardInput ? "standard input" : file.string(),
                               ": ", error.what(), '.'));
    } catch (const Stopped& stopped) {
        std::rethrow_exception(stopped.reason);
    }
}

std::int64_t rankOf(const run::Run& run) {
    return run.rank >= 0 ? run.rank : INT64_MAX;
}

void readLogs(const fs::path& path, const ImportProgress& progress, std::vector<TorchTrace>& logs) {
    const std::size_t before = logs.size();
    for (const fs::path& file : torchTraceLogsAt(path))
        if (TorchTrace log = importTorchTrace(file, progress); !log.run.program.plans.empty())
            logs.push_back(std::move(log));
    if (logs.size() == before)
        throw UserError("it tells of no compilation. Check that the program called a compiled function");
}

/// A trace is of the one log with its rank. With several such logs, nothing says which.
void joinLogs(std::vector<TorchTrace> logs, std::vector<run::Run>& runs) {
    for (TorchTrace& log : logs) {
        const auto rankOfLog = [](const TorchTrace& each) { return rankOf(each.run); };
        const auto trace = std::ranges::find_if(runs, [&](const run::Run& each) {
            return each.origin == run::Origin::Trace &&
                   (rankOf(each) == rankOfLog(log) || logs.size() + runs.size() == 2);
        });
        if (trace == runs.end())
            continue;
        if (std::ranges::count(logs, rankOfLog(log), rankOfLog) > 1)
            throw UserError(concat("Several logs could be of the same process as ", trace->name,
                                   ". Name the one that is, in place of their folder."));
        log.join(std::move(*trace));
        runs.erase(trace);
    }
    for (TorchTrace& log : logs)
        runs.push_back(std::move(log.run));
}

/// A snapshot is of the one other run. Several are a job's ranks, and stay apart.
void joinSnapshot(std::vector<run::Run>& runs) {
    if (runs.size() != 2 || std::ranges::count(runs, run::Origin::Snapshot, &run::Run::origin) != 1)
        return;
    if (runs[0].origin == run::Origin::Snapshot)
        std::swap(runs[0], runs[1]);
    joinMemory(runs[1], runs[0]);
    runs.pop_back();
}

sessions::Session withMemoryOf(const std::vector<run::Run>& imported, const fs::path& file) {
    if (imported.size() != 1 || imported[0].trace.allocations.blocks.empty())
        throw UserError(
            concat("Only a memory snapshot, or a trace with profile_memory=True, can be joined to the "
                   "session ",
                   file.string(), '.'));
    sessions::Session session = openSession(file);
    const auto same = std::ranges::find(session.runs, imported[0].rank, &run::Run::rank);
    joinMemory(imported[0], same != session.runs.end() ? *same : session.runs.front());
    return session;
}

/// Refuses any file of the wrong kind or size, before the first is read.
std::vector<FileKind> kindsOf(const std::vector<fs::path>& files) {
    if (files.empty())
        throw UserError("Name a trace or IR text to import.");
    std::vector<FileKind> kinds;
    for (const fs::path& file : files) {
        const FileKind kind = kinds.emplace_back(identify(file));
        if (kind == FileKind::IrText || kind == FileKind::TorchTrace || kind == FileKind::Counters)
            continue;
        if ((kind == FileKind::Session && files.size() == 2) || kind == FileKind::FlightDump)
            continue;
        if (kind != FileKind::NsightExport && kind != FileKind::PytorchTrace &&
            kind != FileKind::MemorySnapshot)
            requireKind(file, FileKind::PytorchTrace);
        if (const auto bytes = static_cast<double>(fs::file_size(file)); bytes > maxTraceBytes)
            whileImporting(file, [&] { refuseTraceSize("is", bytes); });
    }
    return kinds;
}

void forEachFile(const std::vector<fs::path>& files, const std::vector<FileKind>& kinds,
                 const ImportProgress& progress,
                 const std::function<void(const fs::path&, FileKind, const ImportProgress&)>& read) {
    for (std::size_t filesDone = 0; const fs::path& file : files) {
        const ImportProgress report = [&](double done) {
            try {
                if (progress)
                    progress((static_cast<double>(filesDone) + done) / static_cast<double>(files.size()));
            } catch (...) {
                throw Stopped{std::current_exception()};
            }
        };
        whileImporting(file, [&] { read(file, kinds[filesDone], report); });
        ++filesDone;
    }
}

/// A job has many small dumps, so the next few are read meanwhile.
class DumpsAhead {
public:
    DumpsAhead(const std::vector<fs::path>& files, const std::vector<FileKind>& kinds) {
        for (std::size_t at = 0; at < files.size(); ++at)
            if (kinds[at] == FileKind::FlightDump)
                waiting_.push_back(files[at]);
    }

    run::Run next() {
        constexpr std::size_t mostAtOnce = 4;
        for (; !waiting_.empty() && reading_.size() < mostAtOnce; waiting_.pop_front())
            reading_.push_back(std::async(std::launch::async, importFlightDump, waiting_.front()));
        std::future<run::Run> first = std::move(reading_.front());
        reading_.pop_front();
        return first.get();
    }

private:
    std::deque<fs::path> waiting_;
    std::deque<std::future<run::Run>> reading_;
};

} // namespace

void refuseTraceSize(const char* verb, double bytes) {
    throw UserError(concat("it ", verb, ' ', formatBytes(static_cast<std::int64_t>(std::min(bytes, 1e18))),
                           ", and the limit is ", formatBytes(maxTraceBytes), ". Profile fewer steps"));
}

sessions::Session importTraces(const std::vector<fs::path>& paths, const ImportProgress& progress) {
    std::vector<fs::path> files;
    for (const fs::path& path : paths) {
        const std::vector<fs::path> inside = tracesIn(path);
        files.insert(files.end(), inside.begin(), inside.end());
        if (inside.empty())
            files.push_back(path);
    }
    if (!files.empty() &&
        std::ranges::all_of(files,
                            [](const fs::path& file) { return identify(file) == FileKind::Session; }) &&
        files != std::vector{paths.front()})
        return joinParts(files);
    sessions::Session session;
    std::vector<TorchTrace> logs;
    fs::path saved;
    const std::vector<FileKind> kinds = kindsOf(files);
    TraceSet traces(files.size(), std::ranges::count(kinds, FileKind::TorchTrace) > 0);
    DumpsAhead dumps(files, kinds);
    forEachFile(
        files, kinds, progress, [&](const fs::path& file, FileKind kind, const ImportProgress& report) {
            if (kind == FileKind::TorchTrace)
                return readLogs(file, report, logs);
            if (kind == FileKind::Session)
                return void(saved = file);
            if (kind == FileKind::NsightExport || kind == FileKind::PytorchTrace)
                return traces.add(kind == FileKind::NsightExport ? importNsightExport(file, report)
                                                                 : importPytorchTrace(file, report));
            if (kind == FileKind::FlightDump)
                return session.runs.push_back(dumps.next());
            session.runs.push_back(kind == FileKind::Counters         ? importCounters(file)
                                   : kind == FileKind::MemorySnapshot ? importMemorySnapshot(file, report)
                                                                      : importIrText(file, report));
        });
    std::vector<run::Run> traced = whileImporting(files.front(), [&] { return std::move(traces).finish(); });
    session.runs.insert(session.runs.begin(), std::move_iterator(traced.begin()),
                        std::move_iterator(traced.end()));
    joinLogs(std::move(logs), session.runs);
    if (!saved.empty())
        return withMemoryOf(session.runs, saved);
    joinSnapshot(session.runs);
    std::ranges::stable_sort(session.runs, {}, rankOf);
    std::ranges::for_each(session.runs, run::showInEnvironment);
    return session;
}

void importCountersInto(const fs::path& file, sessions::Session& session) {
    requireKind(file, FileKind::Counters);
    whileImporting(file, [&] {
        const run::Run counters = importCounters(file);
        int most = 0;
        for (run::Run& run : session.runs)
            most = std::max(most, addCounters(counters, run));
        if (most == 0)
            throw UserError(
                "none of its kernels is in the session. Profile the same model with the same inputs");
        if (const int others = counters.trace.kernels.size() - most; others > 0)
            session.runs.front().warnings.add(
                concat("The counters of ", plural(others, "kernel"),
                       " fit no one kernel of this session, and were left out."));
    });
}

sessions::Session importText(std::string text, const ImportProgress& progress) {
    sessions::Session session;
    session.runs.push_back(
        whileImporting("the pasted text", [&] { return runOfText(std::move(text), progress); }));
    return session;
}

} // namespace fusescope::importers
