#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/analysis/session_diff.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "reports/data/export.h"
#include "reports/text/report.h"

#include <iostream>

namespace fusescope::app {
namespace {

using analysis::SessionDiff;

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
        reports::printJsonDiff(changes, regressed, std::cout);
    } else {
        std::cout << printable(concat("A: ", line.files[0].string(), "\nB: ", line.files[1].string(), '\n'));
        reports::printDiff(changes, std::cout);
    }
    if (compilesWorse)
        std::cerr << "fusescope: " << changes.compileRegression() << '\n';
    else if (regressed)
        std::cerr << "fusescope: B is slower than A by more than " << *line.regressionPercent << "%.\n";
    return regressed ? Regressed : Done;
}

} // namespace fusescope::app
