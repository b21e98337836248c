#include "importers/compile_log.h"

#include "core/ir/compile/causes.h"
#include "core/ir/compile/failed_guard.h"
#include "core/run/spellings.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "importers/compile_timeline.h"
#include "sessions/lists.h"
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

/// A call that never returned has no row, though what it compiled does.
struct UnfinishedCall {
    Id calls;

    void operator()(const char* name, Id& id, format::Reference) const {
        if (id > calls && name == std::string_view("call_id"))
            id = 0;
    }
    void operator()(const char*, const auto&...) const {}
};

void readRows(std::istream& log, run::Run& run, std::vector<CompilePhase>& phases) {
    std::map<std::string, std::function<void(const Json&)>> takers;
    format::forEachTable(run, [&](const char* table, auto& rows, auto describe) {
        takers[table] = [&rows, describe](const Json& line) {
            LoggedColumns columns{line};
            describe(columns, rows[line.contains("id") ? line["id"].get<Id>() : rows.add({})]);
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
    takers["phases"] = [&](const Json& line) {
        phases.push_back({line.at("name"), line.at("depth"), line.at("call_id"), line.at("thread"),
                          line.at("start_ns"), line.at("end_ns"), line.at("recording_ns")});
    };
    // A last line with no end was being written when the process died.
    for (std::string text; std::getline(log, text) && !log.eof();) {
        const Json line = Json::parse(text);
        takers.at(line.at("table"))(line);
    }
}

void explainGuards(run::Run& run) {
    Table<run::GuardOutcome> explained;
    for (run::GuardOutcome outcome : run.trace.guardOutcomes) {
        const ir::FailedGuard guard = ir::readFailedGuard(run.program.guards[outcome.guard].expression);
        outcome.property = guard.property;
        outcome.expected = guard.expected;
        outcome.actual = !guard.actual.empty()     ? guard.actual
                         : !outcome.actual.empty() ? outcome.actual
                                                   : "something else";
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

/// Dynamo goes on in a new frame, which starts at the line of the plan's own function that broke.
void findResumedPlans(ir::Program& program) {
    for (Id id = 1; id <= program.breaks.size(); ++id) {
        ir::GraphBreak& broken = program.breaks[id];
        ir::LocationId outermost = broken.location;
        while (outermost != 0 && program.locations[outermost].caller != 0)
            outermost = program.locations[outermost].caller;
        for (ir::PlanId plan = program.plans.size(); plan > 0 && outermost != 0; --plan) {
            const ir::Plan& next = program.plans[plan];
            if (next.location == outermost && next.frame > program.plans[broken.plan].frame &&
                (plan > broken.plan || broken.resumed == 0))
                broken.resumed = plan;
        }
    }
}

} // namespace

std::optional<run::Run> readCompileLog(const std::filesystem::path& folder) {
    std::ifstream log(folder / "log.jsonl");
    if (log.peek() == EOF)
        return std::nullopt;
    run::Run run;
    run.environment["fusescope"] = version();
    std::vector<CompilePhase> phases;
    readRows(log, run, phases);

    const UnfinishedCall unfinished{run.trace.calls.size()};
    format::forEachTable(run, [&](const char*, auto& rows, auto describe) {
        for (Id id = 1; id <= rows.size(); ++id)
            describe(unfinished, rows[id]);
    });
    explainGuards(run);
    explainRefusals(run.program);
    findResumedPlans(run.program);
    addCompileTimeline(run, phases, folder);
    return run;
}

} // namespace fusescope::importers
