#include "reports/text/report.h"

#include "core/analysis/comparison.h"
#include "core/analysis/findings.h"
#include "core/analysis/recipe.h"
#include "core/support/text.h"
#include "reports/text/text_table.h"

#include <algorithm>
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

/// Without the columns in which no variant has a figure.
void printColumns(std::vector<std::string> headings, std::vector<std::vector<std::string>> rows,
                  std::ostream& out) {
    for (auto column = std::ssize(headings) - 1; column >= 0; --column) {
        if (std::ranges::any_of(rows, [column](const auto& row) { return *(row.begin() + column) != "-"; }))
            continue;
        headings.erase(headings.begin() + column);
        for (std::vector<std::string>& row : rows)
            row.erase(row.begin() + column);
    }
    TextTable table(std::move(headings));
    for (std::vector<std::string>& row : rows)
        table.add(std::move(row));
    table.print(out);
}

std::string tensorCoresText(const VariantSummary& variant) {
    if (!variant.tensorCoreShare)
        return variant.tensorCoresUnknown > 0 ? "unknown" : "-";
    return formatShare(*variant.tensorCoreShare) +
           (variant.tensorCoresUnknown >= 0.005
                ? concat(" (", formatShare(variant.tensorCoresUnknown), " unknown)")
                : "");
}

void printVariants(const analysis::Comparison& comparison, std::ostream& out) {
    const bool isTimed = comparison.variants.front().steadyNs.has_value();
    std::vector<std::vector<std::string>> rows;
    for (const VariantSummary& each : comparison.variants) {
        const auto& steady = each.steadyNs;
        rows.push_back(
            {concat(rows.size() + 1), each.name, each.warmUpNs ? formatDuration(*each.warmUpNs) : "-",
             steady ? duration(steady->median) : "-",
             steady ? concat(duration(steady->low), " to ", duration(steady->high)) : "-",
             isTimed ? speedUpText(each) : "-", each.estimate ? each.estimate->brief() : "-",
             each.estimate ? each.estimate->range() : "-", each.problem.empty() ? concat(each.groups) : "-",
             each.launches ? concat(each.launches->isEstimate ? "~" : "", formatCount(each.launches->kernels))
                           : "-",
             each.launches && each.launches->waits > 0 ? formatCount(each.launches->waits) : "-",
             tensorCoresText(each), each.peakBytes ? formatMemory(*each.peakBytes) : "-",
             each.largestError ? concat(std::setprecision(2), *each.largestError) : "-"});
    }
    printColumns({"Run>", "Variant", "Warm-up>", "Steady>", "95% interval>", "Speed-up", "Estimate>",
                  "Range>", "Groups>", "Launches>", "Waits>", "Tensor cores>", "Peak memory>",
                  "Largest error>"},
                 std::move(rows), out);
}

void printWarmUps(const analysis::Comparison& comparison, std::ostream& out) {
    std::vector<std::string> headings;
    std::vector<std::vector<std::string>> rows;
    for (const VariantSummary& each : comparison.variants) {
        if (!each.warmUp)
            continue;
        headings = {"Variant", "Compiling>", "Pays after>"};
        rows.push_back({each.name,
                        each.compileNs.value_or(0) > 0 ? formatDuration(each.compileNs.value_or(0)) : "-",
                        each.paysAfter ? plural(*each.paysAfter, "call") : "-"});
        for (const auto& [name, figure] : each.warmUp->inWords()) {
            headings.push_back(name + '>');
            rows.back().push_back(figure);
        }
    }
    if (!rows.empty())
        printColumns(std::move(headings), std::move(rows), out << '\n');
}

} // namespace

void printComparison(const sessions::Session& session, std::ostream& out) {
    const analysis::Comparison comparison = analysis::compareVariants(session.runs);
    const run::Run& baseline = session.runs.front();
    out << printable(baseline.name) << " on " << nameOf(baseline.device) << "\n\n";
    printVariants(comparison, out);
    printWarmUps(comparison, out);
    for (std::size_t at = 0; const VariantSummary& each : comparison.variants) {
        const run::Run& run = session.runs[at++];
        if (!each.problem.empty())
            out << '\n' << printable(concat(each.name, " did not run: ", trim(each.problem))) << '\n';
        for (const std::string& words : {each.explanation, each.memoryChange})
            if (!words.empty())
                printWrapped(concat(each.name, ": ", words), out << '\n', 0);
        for (const analysis::Finding& finding :
             each.isWrong ? analysis::findingsOf(run) : analysis::Findings())
            if (finding.code.ends_with("-mismatch"))
                printWrapped(concat(each.name, ": ", finding.message), out << '\n', 0);
    }
    for (const std::string& warning : baseline.warnings)
        out << "\nWarning: " << printable(warning) << '\n';
    out << '\n' << printable(comparison.conclusion) << '\n';
    if (!comparison.winner)
        return;
    const analysis::Recipe recipe = analysis::recipeFor(session.runs[*comparison.winner]);
    printIndented(recipe.python, out << "\nIn Python\n");
    if (!recipe.cpp.empty())
        printIndented(recipe.cpp, out << "\nIn C++\n");
}

} // namespace fusescope::reports
