#include "reports/text/report.h"

#include "core/analysis/comparison.h"
#include "core/analysis/recipe.h"
#include "core/support/text.h"
#include "reports/text/text_table.h"

#include <cmath>
#include <iomanip>

namespace fusescope::reports {
namespace {

using analysis::VariantSummary;

std::string duration(double nanoseconds) {
    return formatDuration(std::llround(nanoseconds));
}

std::string speedUpText(const VariantSummary& variant) {
    if (!variant.speedUp || variant.verdict == analysis::Verdict::Baseline)
        return std::string(analysis::nameOf(variant.verdict));
    return concat(std::fixed, std::setprecision(2), variant.speedUp->median, "x, ",
                  analysis::nameOf(variant.verdict));
}

void printIndented(const std::string& text, std::ostream& out) {
    for (const std::string_view line : split(trim(text), '\n'))
        out << "    " << printable(line) << '\n';
}

} // namespace

void printComparison(const sessions::Session& session, std::ostream& out) {
    const analysis::Comparison comparison = analysis::compareVariants(session.runs);
    const run::Run& baseline = session.runs.front();
    const bool isTimed = comparison.variants.front().steadyNs.has_value();
    const auto shown = [&](std::vector<std::string> cells) {
        if (!baseline.gpuMeasured)
            cells.erase(cells.begin() + 7, cells.begin() + 9);
        if (!isTimed)
            cells.erase(cells.begin() + 2, cells.begin() + 6);
        return cells;
    };
    TextTable table(shown({"Run>", "Variant", "Warm-up>", "Steady>", "95% interval>", "Speed-up", "Groups>",
                           "Launches>", "Tensor cores>", "Peak memory>", "Largest error>"}));
    for (int number = 0; const VariantSummary& each : comparison.variants) {
        const auto& steady = each.steadyNs;
        table.add(shown({concat(++number), each.name, each.warmUpNs ? formatDuration(*each.warmUpNs) : "-",
                         steady ? duration(steady->median) : "-",
                         steady ? concat(duration(steady->low), " to ", duration(steady->high)) : "-",
                         speedUpText(each), each.problem.empty() ? concat(each.groups) : "-",
                         each.launches ? formatCount(std::llround(*each.launches)) : "-",
                         each.tensorCoreShare ? formatShare(*each.tensorCoreShare) : "-",
                         each.peakBytes ? formatBytes(*each.peakBytes) : "-",
                         each.largestError ? concat(std::setprecision(2), *each.largestError) : "-"}));
    }
    out << printable(baseline.name) << " on " << nameOf(baseline.device) << "\n\n";
    table.print(out);
    for (const VariantSummary& each : comparison.variants)
        if (!each.problem.empty())
            out << '\n' << printable(concat(each.name, " did not run: ", trim(each.problem))) << '\n';
    for (const std::string& warning : baseline.warnings)
        out << "\nWarning: " << printable(warning) << '\n';
    out << '\n' << printable(comparison.conclusion) << '\n';
    if (!comparison.winner)
        return;
    const analysis::Recipe recipe = analysis::recipeFor(session.runs[*comparison.winner]);
    out << "\nIn Python\n";
    printIndented(recipe.python, out);
    out << "\nIn C++\n";
    printIndented(recipe.cpp, out);
}

} // namespace fusescope::reports
