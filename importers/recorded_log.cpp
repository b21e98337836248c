#include "importers/recorded_log.h"

#include "core/ir/compile/causes.h"
#include "core/ir/compile/compile_times.h"
#include "core/ir/compile/failed_guard.h"
#include "core/ir/compile/graph_breaks.h"
#include "core/ir/torchscript/nvfuser_dumps.h"
#include "core/profiler/allocations.h"
#include "core/run/spellings.h"
#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "importers/cache_events.h"
#include "importers/eager_graph.h"
#include "importers/earlier_plans.h"
#include "importers/importers.h"
#include "importers/named_kernels.h"
#include "importers/recorded_timeline.h"
#include "sessions/lists.h"
#include "sessions/log/call_record.h"
#include "sessions/log/read_records.h"
#include "sessions/tables.h"

#include <nlohmann/json.hpp>

#include <fstream>
#include <functional>

namespace fusescope::importers {
namespace {

using Json = nlohmann::json;
namespace format = sessions::format;

/// Sets the fields whose columns a line of the log has.
struct LoggedColumns {
    const Json& line;

    void operator()(const char* name, ir::Snapshot& graph, format::Spans) const {
        line.at(name).get_to(graph);
    }

    template <class Field, class... Mark>
    void operator()(const char* name, Field& field, Mark...) const {
        const auto value = line.find(name);
        if (value == line.end())
            return;
        if constexpr (run::Spelled<Field>) {
            const auto known = run::spellings(field);
            field = static_cast<Field>(std::ranges::find(known, value->get<std::string>()) - known.begin());
        } else if constexpr (std::is_scalar_v<Field> || std::is_same_v<Field, std::string>) {
            value->get_to(field);
        } else {
            field = format::JsonList<Field>::decode(value->dump());
        }
    }
};

/// Drops what refers to calls after the first so many.
struct LaterCalls {
    Id kept;

    void operator()(const char* name, Id& id, format::Reference) const {
        if (id > kept && name == std::string_view("call_id"))
            id = 0;
    }
    void operator()(const char*, const auto&...) const {}

    void forgetIn(run::Run& run) const {
        format::forEachTable(run, [&](const char*, auto& rows, auto describe) {
            for (Id id = 1; id <= rows.size(); ++id)
                describe(*this, rows.change(id));
        });
    }
};

/// What a log has besides a run's own tables.
struct AboutCalls {
    Table<std::string> inputs;
    std::map<run::CallId, std::string> errors;
    std::vector<sessions::LoggedPhase> phases;
    std::vector<ir::CompileTimer> timers;
    Table<profiler::BlockLabel> blockLabels;
    std::map<std::uint64_t, run::Defect> unusedWrappers; ///< By their modules' ids in Python.
    ir::PlanId lastEarlierPlan = 0;                      ///< Those up to it were made before the run began.
};

void readRows(const std::filesystem::path& file, run::Run& run, AboutCalls& about) {
    std::map<std::string, std::function<void(const Json&)>> takers;
    format::forEachTable(run, [&](const char* table, auto& rows, auto describe) {
        takers[table] = [&rows, describe](const Json& line) {
            LoggedColumns columns{line};
            describe(columns, rows.change(line.contains("id") ? line["id"].get<Id>() : rows.add({})));
        };
    });
    takers["runs"] = [&](const Json& line) {
        LoggedColumns columns{line};
        format::describeRun(columns, run);
    };
    takers["environment"] = [&](const Json& line) {
        for (const auto& [key, value] : line.at("facts").items())
            run.environment[key] = value;
    };
    // Each line tells of all that has been checked so far.
    takers["checks"] = [&, add = takers.at("checks")](const Json& line) {
        run.checks = {};
        add(line);
    };
    takers["inputs"] = [&](const Json& line) { about.inputs.add(line.at("text")); };
    takers["call_errors"] = [&](const Json& line) { about.errors[line.at("call_id")] = line.at("error"); };
    takers["phases"] = [&](const Json& line) {
        about.phases.push_back({line.at("name"), line.at("depth"), line.at("call_id"), line.at("thread"),
                                line.at("start_ns"), line.at("end_ns"), line.at("recording_ns")});
    };
    takers["timers"] = [&](const Json& line) {
        about.timers.push_back({line.at("name"), line.at("plan_id"), line.at("call_id"), line.at("thread"),
                                line.at("start_ns"), line.at("end_ns"), line.at("recording_ns")});
    };
    takers["block_labels"] = [&](const Json& line) {
        about.blockLabels = {};
        for (const Json& label : line.at("labels"))
            about.blockLabels.add({label.at(0), label.at(1)});
    };
    CacheEvents caches(run.program);
    takers["cache_events"] = [&](const Json& line) {
        caches.add(line.at("plan_id"), line.at("name").get<std::string>(), line);
    };
    takers["unused_wrappers"] = [&](const Json& line) {
        about.unusedWrappers[line.at("module")] = {
            .kind = line.at("kind"), .location = line.at("location_id"), .subject = line.at("subject")};
    };
    takers["used_wrappers"] = [&](const Json& line) {
        about.unusedWrappers.erase(line.at("module").get<std::uint64_t>());
    };
    takers["restart"] = [&](const Json&) {
        about = {.inputs = about.inputs, .lastEarlierPlan = run.program.plans.size()};
        LaterCalls{0}.forgetIn(run);
        run.checks = {};
        run.program.cacheLookups = {};
    };
    std::ifstream log(file);
    // A last line with no end was being written when the process died.
    for (std::string text; std::getline(log, text) && !log.eof();) {
        const Json line = Json::parse(text);
        takers.at(line.at("table"))(line);
    }
}

void readCalls(const std::filesystem::path& file, const AboutCalls& about, run::Trace& trace) {
    using sessions::CallRecord;
    for (const CallRecord& record : sessions::readRecords<CallRecord>(file)) {
        const auto error = about.errors.find(trace.calls.size() + 1);
        trace.calls.add(
            {.inputs = about.inputs.has(record.inputs) ? about.inputs[record.inputs] : "",
             .start = record.start,
             .end = std::max(record.start, record.end),
             .recordingNs = std::clamp<std::int64_t>(std::int64_t{record.checkingUs} * 1000, 0,
                                                     std::max<std::int64_t>(record.end - record.start, 0)),
             .profiled = (record.flags & CallRecord::Profiled) != 0,
             .optimized = (record.flags & CallRecord::Optimized) != 0,
             .groupsRun = record.groupsRun,
             .error = error != about.errors.end() ? error->second
                      : record.end == 0           ? "It did not return."
                                                  : ""});
    }
}

/// Returns the kernels that nvFuser printed among the graphs.
std::vector<ir::Group> readPrintedGraphs(const std::filesystem::path& file, run::Run& run) {
    std::string text = concat(std::ifstream(file).rdbuf());
    std::vector<ir::Group> kernels = ir::takeNvFuserDumps(text);
    run.warnings.add(concat("On PyTorch ", run.setup.torch,
                            " here, TorchScript was recorded from what PyTorch prints. That lacks the "
                            "times of nodes other than fusion groups, which guards failed in which call, and "
                            "the reasons for not fusing."));
    try {
        run::Run printed = runOfText(std::move(text), [](double) {});
        run.program = std::move(printed.program);
        for (const std::string& warning : printed.warnings)
            run.warnings.add(warning);
    } catch (const UserError& error) {
        run.warnings.add(concat("Its log gave no graph: ", error.what(), '.'));
    }
    return kernels;
}

void explainFailure(const std::string& expression, run::GuardOutcome& outcome) {
    const ir::FailedGuard guard = ir::readFailedGuard(expression);
    outcome.property = guard.property();
    outcome.expected = guard.expected.empty() ? "as it was" : guard.expected;
    outcome.actual = !guard.actual.empty()                                          ? guard.actual
                     : guard.expected.empty() && guard.differs != ir::Differs::Type ? "changed"
                     : !outcome.actual.empty()                                      ? outcome.actual
                                                                                    : "something else";
}

void explainGuards(run::Run& run) {
    for (ir::GuardId id = 1; id <= run.program.guards.size() && run.isCompiled(); ++id)
        ir::tidyGuard(run.program.guards[id]);
    Table<run::GuardOutcome> explained;
    for (run::GuardOutcome outcome : run.trace.guardOutcomes) {
        if (run.isCompiled())
            explainFailure(run.program.guards[outcome.guard].expression, outcome);
        if (outcome.call != 0)
            explained.add(std::move(outcome));
    }
    run.trace.guardOutcomes = std::move(explained);
}

void explainRefusals(ir::Program& program) {
    for (Id id = 1; id <= program.refusals.size(); ++id) {
        ir::Refusal& refusal = program.refusals[id];
        if (refusal.other == 0)
            continue;
        const ir::Cause cause = ir::causeOfKeepingApart(refusal.detail);
        refusal.reason = cause.name;
        refusal.detail = concat(
            cause.words, refusal.detail.empty() ? "" : concat(" Inductor says: ", refusal.detail, '.'));
    }
}

/// A program may run out of memory before its first step, and then has no other time to count from.
void addRecordedMemory(run::Run& run, profiler::LabelledLog heard, std::optional<std::int64_t> origin) {
    // Those are rows of the Python recorder's log, and a run of TorchScript has its own.
    if (run.frontend == run::Frontend::TorchScript)
        for (profiler::Block& block : heard.log.blocks)
            block.module = 0;
    if (!origin && heard.log.refusals.empty())
        return;
    const std::int64_t zero = origin ? *origin : heard.log.refusals.front().asked.start;
    profiler::addAllocations(run, std::move(heard), zero);
    profiler::addMemorySamples(run.trace);
    if (run.device == run::Device::Cpu && !run.trace.allocations.failures.empty())
        run.device = run::Device::Cuda;
}

} // namespace

std::optional<run::Run> readRecordedLog(const std::filesystem::path& folder,
                                        const std::filesystem::path& leader, bool wasStopped) {
    if (std::ifstream(folder / "log.jsonl").peek() == EOF)
        return std::nullopt;
    run::Run run;
    run.environment["fusescope"] = version();
    AboutCalls about;
    readRows(folder / "log.jsonl", run, about);
    readRows(folder / "builds.jsonl", run, about);
    readCalls(folder / "calls.bin", about, run.trace);
    const std::vector<ir::Group> dumps =
        run.setup.printed ? readPrintedGraphs(folder / "jit.log", run) : std::vector<ir::Group>();

    for (const ir::CompileTimer& build : ir::addCompileTimes(run.program, std::move(about.timers)))
        about.phases.push_back({run::phase::compilation, 1, build.call, build.thread, build.start, build.end,
                                build.recordingNs});
    LaterCalls{run.trace.calls.size()}.forgetIn(run);
    explainGuards(run);
    explainRefusals(run.program);
    ir::placeBreaks(run.program);
    const std::filesystem::path& ofProgram = leader.empty() ? folder : leader;
    profiler::MemoryLog memory = profiler::MemoryLog::read(ofProgram / "memory.bin");
    const RecordedSteps steps(ofProgram, memory.refusals.empty() ? 0 : memory.refusals.back().asked.start,
                              wasStopped);
    const std::optional<std::int64_t> origin = addRecordedTimeline(run, about.phases, folder, steps);
    run.clockStartNs = origin.value_or(0);
    if (run.frontend != run::Frontend::TorchScript && about.lastEarlierPlan != 0)
        dropUnusedPlans(run, about.lastEarlierPlan);
    for (const auto& entry : about.unusedWrappers)
        run.defects.add(entry.second);
    if (run.frontend != run::Frontend::TorchScript)
        for (const auto& [kind, file] : steps.graphs(run.trace))
            addEagerGraph(run, kind, file);
    if (run.setup.printed)
        linkPrintedGroups(run, dumps);
    addRecordedMemory(run, {std::move(memory), std::move(about.blockLabels)}, origin);
    return run;
}

} // namespace fusescope::importers
