#include "core/analysis/summary.h"
#include "core/ir/kernel_forms.h"
#include "core/support/text.h"
#include "reports/page/run_page.h"
#include "reports/text/plans.h"

namespace fusescope::reports::page {
namespace {

constexpr std::size_t mostFindings = 100;
constexpr std::size_t mostPlaces = 50;
constexpr std::size_t mostReasons = 30;
constexpr std::size_t mostKinds = 12;
constexpr std::size_t mostNotes = 500;
constexpr std::size_t mostWarnings = 50;
constexpr std::size_t mostGroups = 2000;
constexpr std::size_t mostGuards = 4000;
constexpr std::size_t mostSourceBytes = 2'000'000;
constexpr std::size_t paragraphBytes = 4000;

Json rangeOf(const run::Trace& trace, run::CallId call) {
    return trace.calls.has(call) ? Json::array({trace.calls[call].start, trace.calls[call].end}) : Json();
}

Json describe(RunPage& page, const analysis::Finding& finding) {
    Json nodes = Json::array();
    for (const ir::NodeId node : finding.nodes)
        if (nodes.size() < mostPlaces && page.mention(node))
            nodes.push_back(node);
    return {{"title", clip(finding.title, 400)},
            {"message", clip(finding.message, paragraphBytes)},
            {"advice", clip(finding.advice, paragraphBytes)},
            {"source", clip(finding.source)},
            {"stake", analysis::stakeInWords(page.run, finding)},
            {"nodes", nodes},
            {"places", finding.nodes.size()},
            {"call", finding.call},
            {"range", rangeOf(page.run.trace, finding.call)},
            {"event", finding.event}};
}

std::string launchOf(const ir::Group& group, const ir::KernelBuild* build) {
    std::string text = group.grid.empty() ? "" : concat("Grid ", group.grid, " × block ", group.block);
    if (group.bytesWritten > 0)
        text += concat(formatBytes(group.bytesRead), " read, ", formatBytes(group.bytesWritten), " written");
    if (build && build->error.empty())
        text += concat(text.empty() ? "" : " · ", plural(build->registers, "register"), ", ",
                       build->spillBytes > 0 ? formatBytes(build->spillBytes) + " spilled" : "no spills",
                       " on ", build->architecture);
    return clip(text, 600);
}

/// Why ops are in no group, with one node for each of the first few kinds.
Json refusalsOf(RunPage& page) {
    Json list = Json::array();
    for (const analysis::Overview::Unfused& unfused : page.overview.unfused) {
        Json nodes = Json::array();
        for (const auto& kind : unfused.kinds)
            if (nodes.size() < mostKinds && page.mention(kind.first))
                nodes.push_back({kind.first, clip(kind.name)});
        if (list.size() < mostReasons)
            list.push_back({{"reason", clip(unfused.reason)}, {"count", unfused.count}, {"nodes", nodes}});
    }
    return list;
}

void addGuards(RunPage& page, Json& data) {
    const Table<ir::Guard>& guards = page.run.program.guards;
    Json& list = data["guards"] = Json::array();
    const std::int64_t count = page.limit(guards.size(), page.shareOf(mostGuards), "guards");
    for (ir::GuardId id = 1; id <= count; ++id)
        list.push_back(
            {{"expects", clip(join(guards[id].expected, "\n"), 600)}, {"passes", 0}, {"failures", 0}});
    for (const run::GuardOutcome& outcome : page.run.trace.guardOutcomes) {
        if (outcome.guard < 1 || outcome.guard > count)
            continue;
        Json& guard = list[static_cast<std::size_t>(outcome.guard - 1)];
        guard["passes"] = guard["passes"].get<double>() + static_cast<double>(outcome.passes);
        guard["failures"] = guard["failures"].get<double>() + static_cast<double>(outcome.failures);
        if (outcome.failures > 0 && !guard.contains("firstFailure"))
            guard["firstFailure"] = clip(concat("In call ", outcome.call, ": ", analysis::reasonOf(outcome)));
    }
}

} // namespace

void addFindings(RunPage& page, Json& data) {
    const run::Run& run = page.run;
    const auto listOf = [&](const auto& rows, std::size_t most, const char* things, const auto& convert) {
        Json list = Json::array();
        const std::int64_t count = page.limit(static_cast<std::int64_t>(rows.size()), most, things);
        std::transform(rows.begin(), rows.begin() + count, std::back_inserter(list), convert);
        return list;
    };
    data["findings"] = listOf(page.overview.findings, mostFindings, "findings",
                              [&](const analysis::Finding& finding) { return describe(page, finding); });
    data["summary"] = listOf(
        analysis::summaryOf(page.overview), mostWarnings, "lines", [&](const analysis::SummaryLine& line) {
            constexpr std::array marks{"profile", "group", "guard", "guard", "profile", ""};
            return Json{{"mark", marks.at(static_cast<std::size_t>(line.topic))},
                        {"text", Json::array({clip(line.before, 400), line.link, line.after})},
                        {"node", page.mention(line.node)},
                        {"range", rangeOf(run.trace, line.call)}};
        });
    data["checks"] = listOf(page.overview.checks(), mostWarnings, "checks",
                            [](const std::string& line) { return clip(line, paragraphBytes); });
    data["warnings"] = listOf(run.warnings, mostWarnings, "warnings",
                              [](const std::string& warning) { return clip(warning, paragraphBytes); });
    data["notes"] = listOf(run.notes, mostNotes, "notes", [&](const run::Note& note) {
        return Json{{"node", page.mention(note.node)},
                    {"range", note.node ? Json() : Json::array({note.start, note.end})},
                    {"text", clip(note.text, paragraphBytes)}};
    });
    for (const run::SavedSelection& selection : run.selections)
        data["selection"] = {{"node", page.mention(selection.node)},
                             {"event", selection.event},
                             {"range", selection.end > selection.start
                                           ? Json::array({selection.start, selection.end})
                                           : rangeOf(run.trace, selection.call)}};
}

void addGroups(RunPage& page, Json& data) {
    const ir::Program& program = page.run.program;
    Json& groups = data["groups"] = Json::array();
    Json& sources = data["sources"] = Json::array();
    std::map<std::string_view, int> places;
    Budget budget(page.shareOf(mostSourceBytes));
    const auto placeOf = [&](const std::string& text) {
        if (!text.empty() && !places.contains(text) && budget.spend(text.size())) {
            places[text] = static_cast<int>(sources.size());
            sources.push_back(trim(text));
        }
        return places.contains(text) ? places[text] : -1;
    };
    int withoutSource = 0;
    const std::int64_t count = page.limit(program.groups.size(), page.shareOf(mostGroups), "fusion groups");
    for (ir::GroupId id = 1; id <= count; ++id) {
        const ir::Group& group = program.groups[id];
        const std::vector<std::string_view>& ops = page.overview.groups[id].ops;
        const std::vector<const ir::KernelBuild*> builds = ir::buildsOf(program, id);
        const int cuda = placeOf(group.source);
        const bool isLeftOut = cuda < 0 && !group.source.empty();
        withoutSource += isLeftOut ? 1 : 0;
        groups.push_back({{"node", page.mention(group.node)},
                          {"plan", group.plan},
                          {"opCount", ops.size()},
                          {"ops", clip(join(ops, " "), 400)},
                          {"launch", launchOf(group, builds.empty() ? nullptr : builds.front())},
                          {"language", ir::labelOf(group.language)},
                          {"cuda", cuda},
                          {"problem", isLeftOut ? "It was left out of this page." : clip(group.error, 600)}});
    }
    if (withoutSource > 0)
        page.leftOut.push_back(concat("The source of ", plural(withoutSource, "group"), " did not fit."));
    addGuards(page, data);
    data["refusals"] = refusalsOf(page);
    Json& plans = data["planRows"] = Json::array();
    const std::vector<std::vector<std::string>> rows = planRows(page.overview);
    for (const auto& row :
         std::span(rows).first(page.limit(std::ssize(rows), mostFindings, "plans and breaks")))
        plans.push_back({row[0], clip(row[1]), row[2], clip(row[3], 400)});
}

} // namespace fusescope::reports::page
