#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/analysis/gate.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "reports/data/baseline.h"
#include "reports/data/export.h"
#include "reports/text/report.h"

#include <iostream>

namespace fusescope::app {
namespace {

using analysis::Footprint;
using analysis::RunChange;

/// With a number for either side, one run of each.
std::vector<run::Run> loadSide(CommandLine line, std::size_t side, int number) {
    const std::filesystem::path file = line.files.at(side);
    line.files = {file};
    std::vector<run::Run> runs = load(line).runs;
    if (line.runA == 0 && line.runB == 0)
        return runs;
    const std::string has = concat(file.string(), " has ", plural(std::ssize(runs), "run"));
    if (number > std::ssize(runs))
        throw UserError(concat("There is no run ", number, ": ", has, '.'));
    if (number == 0 && runs.size() > 1)
        std::cerr << printable(has) << "; this is the first, and --run-"
                  << "ab"[side] << " chooses another.\n";
    std::swap(runs.front(), runs[static_cast<std::size_t>(std::max(number, 1) - 1)]);
    runs.resize(1);
    return runs;
}

void refuseIfInDoubt(const analysis::Ruling& ruling, const CommandLine& line) {
    if (ruling.regressions.empty() && !ruling.doubts.empty())
        throw UserError(concat(line.gate.percent ? "--fail-on-regression" : "--fail-on",
                               " cannot judge these runs. ", join(ruling.doubts, " ")));
}

void printFiles(const CommandLine& line) {
    std::cout << printable(concat("A: ", line.files[0].string(), "\nB: ", line.files[1].string(), '\n'));
}

ExitStatus statusOfRuling(const analysis::Ruling& ruling) {
    for (const std::string& sentence : ruling.regressions)
        std::cerr << "fusescope: " << printable(sentence) << '\n';
    return ruling.regressions.empty() ? Done : Regressed;
}

ExitStatus diffWithBaseline(const CommandLine& line, std::optional<Footprint> a, std::optional<Footprint> b) {
    if (line.gate.percent)
        throw UserError(
            "A baseline has no measured times for --fail-on-regression. Use --fail-on estimate:PERCENT.");
    const Footprint before = a ? std::move(*a) : Footprint(loadSide(line, 0, line.runA).front());
    const Footprint after = b ? std::move(*b) : Footprint(loadSide(line, 1, line.runB).front());
    const analysis::Ruling ruling = analysis::judge(before, after, line.gate);
    refuseIfInDoubt(ruling, line);
    const reports::FootprintDiff changes{before, after, ruling};
    if (line.json) {
        changes.printJson(std::cout);
    } else if (line.markdown) {
        changes.printMarkdown(line.gate.isOn(), std::cout);
    } else {
        printFiles(line);
        changes.printText(std::cout);
    }
    return statusOfRuling(ruling);
}

} // namespace

ExitStatus diff(const CommandLine& line) {
    if (auto before = reports::readBaseline(line.files.at(0)),
        after = reports::readBaseline(line.files.at(1));
        before || after)
        return diffWithBaseline(line, std::move(before), std::move(after));
    const std::vector<run::Run> a = loadSide(line, 0, line.runA);
    const std::vector<run::Run> b = loadSide(line, 1, line.runB);
    const auto [pairs, lone] = analysis::pairRuns(a, b);
    analysis::Ruling all{.doubts = line.gate.isOn() ? lone : std::vector<std::string>()};
    std::optional<analysis::SessionDiff> shown;
    std::pair<std::size_t, std::size_t> shownPair;
    std::vector<RunChange> rows;
    for (const auto& [first, second] : pairs) {
        analysis::SessionDiff changes =
            analysis::diffRuns(a[first], b[second], static_cast<int>(pairs.size()));
        const analysis::Ruling ruling = analysis::judge(a[first], b[second], changes, line.gate);
        const std::string name = analysis::nameAmongRuns(a, first);
        const std::string in = pairs.size() > 1 ? concat("In ", name, ": ") : "";
        rows.push_back({name, changes.judged(), changes.changePercent(), changes.verdict(),
                        !ruling.regressions.empty()});
        // The tables are of the first pair, unless a later one is the first to fail.
        if (!shown || (all.regressions.empty() && rows.back().regressed)) {
            shown = std::move(changes);
            shownPair = {first, second};
            all.exceeded = ruling.exceeded;
            shown->run = pairs.size() > 1 ? name : "";
        }
        for (const std::string& sentence : ruling.regressions)
            all.regressions.push_back(in + sentence);
        for (const std::string& sentence : ruling.doubts)
            all.doubts.push_back(in + sentence);
    }
    refuseIfInDoubt(all, line);
    analysis::SessionDiff& changes = shown.value();
    changes.caveats.insert(changes.caveats.end(), lone.begin(), lone.end());
    if (rows.size() > 1)
        changes.runs = std::move(rows);
    if (line.json) {
        reports::printJsonDiff(changes, all.regressions, std::cout);
    } else if (line.markdown) {
        reports::FootprintDiff{Footprint(a[shownPair.first]), Footprint(b[shownPair.second]), all}
            .printMarkdown(line.gate.isOn(), std::cout);
    } else {
        printFiles(line);
        reports::printDiff(changes, std::cout);
    }
    return statusOfRuling(all);
}

} // namespace fusescope::app
