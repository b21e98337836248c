#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/analysis/session_diff.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <iostream>

namespace fusescope::app {
namespace {

using analysis::SessionDiff;
using Json = nlohmann::ordered_json;

constexpr std::size_t maxRows = 15;

run::Run loadSide(CommandLine line, std::size_t side, int number) {
    const std::filesystem::path file = line.files.at(side);
    line.files = {file};
    std::vector<run::Run> runs = load(line).runs;
    const std::string has = concat(file.string(), " has ", plural(std::ssize(runs), "run"));
    if (number > std::ssize(runs))
        throw UserError(concat("There is no run ", number, ": ", has, '.'));
    if (number == 0 && runs.size() > 1)
        std::cerr << printable(has) << "; this is the first, and --run-"
                  << "ab"[side] << " chooses another.\n";
    return std::move(runs[static_cast<std::size_t>(std::max(number, 1) - 1)]);
}

template <class Row, class Describe>
Json jsonOf(const std::vector<Row>& rows, Describe describe) {
    Json list = Json::array();
    for (const Row& row : rows)
        list.push_back(describe(row));
    return list;
}

void printJson(const SessionDiff& diff, bool regressed) {
    const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
    const auto whole = [](double time) { return Json(std::llround(time)); };
    const auto fact = [&](const analysis::FactChange& row) {
        return Json{{"key", row.key}, {"a", text(row.a)}, {"b", text(row.b)}};
    };
    const auto group = [&](const analysis::LoneGroup& row) {
        return Json{{"id", row.id}, {"ops", row.ops}, {"place", text(row.place)}};
    };
    const auto broken = [&](const analysis::LoneBreak& row) {
        return Json{{"place", text(row.place)}, {"cause", row.cause}};
    };
    const auto guard = [&](const analysis::GuardChange& row) {
        return Json{{"place", text(row.place)}, {"reason", row.reason}, {"a", row.a}, {"b", row.b}};
    };
    const auto time = [&](const analysis::TimeChange& row) {
        return Json{{"name", row.name},
                    {"place", text(row.place)},
                    {"a_ns", row.a.event ? whole(row.a.ns) : Json()},
                    {"b_ns", row.b.event ? whole(row.b.ns) : Json()},
                    {"change_ns", whole(row.changeNs())}};
    };
    const auto ifGraphs = [&](const Json& list) { return diff.graphs ? list : Json(); };
    const std::optional<double> percent = diff.changePercent();
    const auto perCall = [&](const analysis::PerCall& times) {
        return Json{{"a_ns", whole(times.aNs)}, {"b_ns", whole(times.bNs)}};
    };
    const Json all{{"call", perCall(diff.call)},
                   {"gpu_busy", diff.gpuBusy ? perCall(*diff.gpuBusy) : Json()},
                   {"judged_by", diff.judgedByGpu ? "gpu_busy" : "call"},
                   {"change_percent", percent ? Json(*percent) : Json()},
                   {"verdict", text(diff.verdict())},
                   {"incomparable", text(diff.incomparable)},
                   {"caveats", diff.caveats},
                   {"regressed", regressed},
                   {"environment", jsonOf(diff.environment, fact)},
                   {"groups_gained", ifGraphs(jsonOf(diff.groupsGained, group))},
                   {"groups_lost", ifGraphs(jsonOf(diff.groupsLost, group))},
                   {"breaks_gained", jsonOf(diff.breaksGained, broken)},
                   {"breaks_lost", jsonOf(diff.breaksLost, broken)},
                   {"recompilations", diff.recompilations ? Json{{"a", diff.recompilations->first},
                                                                 {"b", diff.recompilations->second}}
                                                          : Json()},
                   {"guard_failures", ifGraphs(jsonOf(diff.guardFailures, guard))},
                   {"nodes", ifGraphs(jsonOf(diff.nodes, time))},
                   {"ops", jsonOf(diff.ops, time)},
                   {"kernels", jsonOf(diff.kernels, time)}};
    std::cout << all.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

using Cells = std::vector<std::string>;

template <class Row, class Describe>
void printSection(const std::string& title, const Cells& headings, const std::vector<Row>& rows,
                  Describe describe) {
    if (rows.empty())
        return;
    std::cout << '\n' << title << '\n';
    TextTable table(headings);
    for (std::size_t index = 0; index < std::min(rows.size(), maxRows); ++index)
        table.add(describe(rows[index]), TextTable::kernelWidth);
    table.print(std::cout);
    if (rows.size() > maxRows)
        std::cout << "  and " << formatCount(static_cast<std::int64_t>(rows.size() - maxRows))
                  << " more; --json lists all.\n";
}

void printStructure(const SessionDiff& diff) {
    printSection("Environment", {"", "A", "B"}, diff.environment, [](const analysis::FactChange& row) {
        return Cells{row.key, row.a.empty() ? "–" : row.a, row.b.empty() ? "–" : row.b};
    });
    const auto group = [](const analysis::LoneGroup& row) {
        return Cells{std::to_string(row.id), row.place, join(row.ops, " ")};
    };
    printSection("Groups gained", {"In B>", "Place", "Ops"}, diff.groupsGained, group);
    printSection("Groups lost", {"In A>", "Place", "Ops"}, diff.groupsLost, group);
    if (!diff.graphs)
        std::cout << "\nGroups, guards and nodes are left out: they need graphs on both sides.\n";
    else if (diff.groupsGained.empty() && diff.groupsLost.empty())
        std::cout << "\nNo group was gained or lost.\n";
    const auto broken = [](const analysis::LoneBreak& row) { return Cells{row.place, row.cause}; };
    printSection("Graph breaks gained", {"Place", "Cause"}, diff.breaksGained, broken);
    printSection("Graph breaks lost", {"Place", "Cause"}, diff.breaksLost, broken);
    printSection("Guard failures", {"A>", "B>", "Place", "Reason"}, diff.guardFailures,
                 [](const analysis::GuardChange& row) {
                     return Cells{formatCount(row.a), formatCount(row.b), row.place, row.reason};
                 });
}

void printTimes(const std::string& title, const std::vector<analysis::TimeChange>& rows) {
    printSection(title, {"Change>", ">", "A>", "B>", "Name", ""}, rows, [](const analysis::TimeChange& row) {
        return Cells{analysis::formatChange(row.changeNs()),
                     formatRelativeChange(row),
                     formatSpent(row.a),
                     formatSpent(row.b),
                     row.label,
                     row.place};
    });
}

} // namespace

ExitStatus diff(const CommandLine& line) {
    const run::Run a = loadSide(line, 0, line.runA);
    const run::Run b = loadSide(line, 1, line.runB);
    const SessionDiff changes = analysis::diffRuns(a, b);
    const std::optional<double> percent = changes.changePercent();
    const bool compilesWorse = line.regressionPercent && !changes.compileRegression().empty();
    if (line.regressionPercent && !percent && !compilesWorse)
        throw UserError("--fail-on-regression cannot judge these times. " + changes.incomparable);
    const bool isOver = line.regressionPercent && percent > line.regressionPercent;
    if (isOver && changes.isNoiseUnknown && !compilesWorse)
        throw UserError("--fail-on-regression cannot judge these times. " + changes.caveats.front());
    const bool regressed = compilesWorse || (isOver && changes.isBeyondNoise);
    if (line.json) {
        printJson(changes, regressed);
    } else {
        std::cout << printable(concat("A: ", line.files[0].string(), "\nB: ", line.files[1].string(), '\n'))
                  << changes.headline() << '\n';
        if (!changes.remarks().empty())
            std::cout << changes.remarks() << '\n';
        printStructure(changes);
        const std::string clock = changes.gpuBusy ? "GPU" : "Host";
        printTimes(clock + " time per call, by node", changes.nodes);
        printTimes(clock + " time per call, by op", changes.ops);
        printTimes("GPU time per call, by kernel", changes.kernels);
    }
    if (compilesWorse)
        std::cerr << "fusescope: " << changes.compileRegression() << '\n';
    else if (regressed)
        std::cerr << "fusescope: B is slower than A by more than " << *line.regressionPercent << "%.\n";
    return regressed ? Regressed : Done;
}

} // namespace fusescope::app
