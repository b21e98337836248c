#include "core/run/spellings.h"
#include "core/support/text.h"
#include "reports/text/report.h"
#include "reports/text/text_table.h"

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>
#include <vector>

namespace fusescope::reports {
namespace {

using analysis::SessionDiff;

constexpr std::size_t mostDiffRows = 15;

using Cells = std::vector<std::string>;

template <class Row, class Describe>
void printSection(std::ostream& out, const std::string& title, const Cells& headings,
                  const std::vector<Row>& rows, Describe describe) {
    if (rows.empty())
        return;
    out << '\n' << title << '\n';
    TextTable table(headings);
    for (std::size_t index = 0; index < std::min(rows.size(), mostDiffRows); ++index)
        table.add(describe(rows[index]), TextTable::kernelWidth);
    table.print(out);
    if (rows.size() > mostDiffRows)
        out << "  and " << formatCount(static_cast<std::int64_t>(rows.size() - mostDiffRows))
            << " more; --json lists all.\n";
}

void printStructure(const SessionDiff& diff, std::ostream& out) {
    printSection(out, "Warm-up, calls and launches", {"", "A", "B"}, diff.figuresInWords(),
                 [](const analysis::FactChange& row) {
                     return Cells{row.key, row.a, row.b};
                 });
    if (!diff.cacheMisses.empty())
        out << "\nWhy B missed the cache\n";
    for (const analysis::CacheMiss& miss :
         std::span(diff.cacheMisses).first(std::min(diff.cacheMisses.size(), mostDiffRows)))
        printWrapped(concat(miss.name, ": ", miss.inWords(), '.'), out, 2);
    printSection(out, "Environment", {"", "A", "B"}, diff.environment, [](const analysis::FactChange& row) {
        return Cells{row.key, row.a.empty() ? "–" : row.a, row.b.empty() ? "–" : row.b};
    });
    const auto group = [](const analysis::LoneGroup& row) {
        return Cells{std::to_string(row.id), row.place, join(row.ops, " ")};
    };
    printSection(out, "Groups gained", {"In B>", "Place", "Ops"}, diff.groupsGained, group);
    printSection(out, "Groups lost", {"In A>", "Place", "Ops"}, diff.groupsLost, group);
    if (!diff.graphs)
        out << "\nGroups, guards and nodes are left out: they need graphs on both sides.\n";
    else if (diff.groupsGained.empty() && diff.groupsLost.empty())
        out << "\nNo group was gained or lost.\n";
    const auto broken = [](const analysis::LoneBreak& row) { return Cells{row.place, row.cause}; };
    printSection(out, "Graph breaks gained", {"Place", "Cause"}, diff.breaksGained, broken);
    printSection(out, "Graph breaks lost", {"Place", "Cause"}, diff.breaksLost, broken);
    printSection(out, "Guard failures", {"A>", "B>", "Place", "Reason"}, diff.guardFailures,
                 [](const analysis::GuardChange& row) {
                     return Cells{formatCount(row.a), formatCount(row.b), row.place, row.reason};
                 });
}

void printTimeChanges(std::ostream& out, const std::string& title,
                      const std::vector<analysis::TimeChange>& rows) {
    printSection(out, title, {"Change>", ">", "A>", "B>", "Name", ""}, rows,
                 [](const analysis::TimeChange& row) {
                     return Cells{analysis::formatChange(row.changeNs()),
                                  formatRelativeChange(row),
                                  formatSpent(row.a),
                                  formatSpent(row.b),
                                  row.label,
                                  row.place};
                 });
}

} // namespace

void printDiff(const SessionDiff& diff, std::ostream& out) {
    out << printable(concat(diff.run.empty() ? "" : concat("In ", diff.run, ": "), diff.headline(), '\n'));
    if (!diff.remarks().empty())
        out << printable(diff.remarks()) << '\n';
    std::vector<analysis::RunChange> runs = diff.runs;
    std::ranges::stable_sort(runs, std::greater(), [](const analysis::RunChange& row) {
        return std::pair(row.regressed, row.percent);
    });
    printSection(
        out, "Each pair of runs", {"", "A>", "B>", "Change>", ""}, runs, [](const analysis::RunChange& row) {
            return Cells{row.name, formatDuration(std::llround(row.times.aNs)),
                         formatDuration(std::llround(row.times.bNs)),
                         row.percent ? analysis::formatFactor(1 + *row.percent / 100) : "–", row.verdict};
        });
    printStructure(diff, out);
    if (diff.memory && diff.memory->isMarked())
        printSection(out, "Memory at the peak", {"A>", "B>", "Kind", "From", "Module"}, diff.memory->rows,
                     [](const analysis::MemoryChange::Row& row) {
                         return Cells{formatMemory(row.a), formatMemory(row.b), run::nameOf(row.kind),
                                      row.source, row.module};
                     });
    const std::string clock = diff.gpuBusy ? "GPU" : "Host";
    printTimeChanges(out, clock + " time per call, by node", diff.nodes);
    printTimeChanges(out, clock + " time per call, by op", diff.ops);
    printTimeChanges(out, "GPU time per call, by kernel", diff.kernels);
}

} // namespace fusescope::reports
