#include "core/analysis/job_map.h"
#include "core/analysis/overview.h"
#include "core/support/text.h"
#include "reports/text/report.h"
#include "reports/text/text_table.h"

namespace fusescope::reports {
namespace {

constexpr std::size_t mostRowsOfJob = 12;

void printCollectives(const analysis::Collectives& collectives, std::ostream& out) {
    TextTable table({"Count>", "Size>", "Moving>", "Waiting>", "Hidden>", "Bus bandwidth>", "Collective"});
    for (const auto& row :
         std::span(collectives.rows).first(std::min(collectives.rows.size(), mostRowsOfJob)))
        table.add({formatCount(row.count), row.bytes > 0 ? formatBytes(row.bytes) : "-",
                   formatDuration(row.movingNs), formatDuration(row.waitNs), formatShare(row.hiddenShare()),
                   row.bandwidthInWords(), row.inWords()},
                  TextTable::kernelWidth);
    if (!collectives.rows.empty())
        table.print(
            out << "\nCollectives, with the time that a mean rank spends in them and the share of it that "
                   "computing hides\n");
}

void printMap(const analysis::Job& job, std::ostream& out) {
    constexpr std::size_t mostSteps = 6;
    const analysis::JobMap map(job, analysis::JobMap::Measure::Time);
    if (map.rows.size() < 2 || job.collectives.matches.empty())
        return;
    std::vector<std::string> headings{""};
    for (const auto& step : std::span(map.steps).first(std::min(map.steps.size(), mostSteps)))
        headings.push_back(printable(step.name) + '>');
    TextTable table(headings);
    for (const auto& row : std::span(map.rows).first(std::min(map.rows.size(), mostRowsOfJob))) {
        std::vector<std::string> cells{row.label};
        for (std::size_t at = 0; at + 1 < headings.size(); ++at)
            cells.push_back(map.cellInWords(row.cells[at]));
        table.add(std::move(cells));
    }
    table.print(out << "\nEach step's time, less the wait for other ranks\n");
}

void printPlaces(const analysis::Job& job, std::ostream& out) {
    const std::vector<std::pair<std::vector<int>, std::string>> places = job.places();
    out << (places.empty() ? "" : "\nWhere each rank was\n");
    for (const auto& [ranks, place] : std::span(places).first(std::min(places.size(), 2 * mostRowsOfJob)))
        printWrapped(concat(capitalized(analysis::ranksInWords(ranks)), ": ", place), out, 2);
    if (places.size() > 2 * mostRowsOfJob)
        out << "  --json has the others.\n";
}

} // namespace

void printJob(const std::shared_ptr<const analysis::Job>& job, std::ostream& out) {
    constexpr std::size_t mostRanksNamed = 8;
    constexpr std::size_t mostReasons = 4;
    const analysis::RankDifferences ranks(*job);
    const auto numberOf = [&](const run::Run* run) { return run - job->runs.data() + 1; };
    const std::int64_t all = std::ssize(job->ranks);
    const std::int64_t alike = all - std::ssize(ranks.odd);
    printWrapped(
        concat("A job of ", plural(all, "rank"),
               alike == all && job->findings.empty() ? ", which are alike" : "", ". This is ",
               analysis::rankName(*ranks.usual),
               alike < all && alike > 1 ? concat(", one of ", formatCount(alike), " that are alike") : "",
               ". --run N reports on another."),
        out, 0);
    out << "\nRun " << numberOf(ranks.usual) << " of " << all << ": ";
    printReport(analysis::Overview(*ranks.usual, job), out);
    printPlaces(*job, out);
    printMap(*job, out);
    printCollectives(job->collectives, out);
    if (ranks.odd.empty())
        return;
    out << "\nRanks that differ from " << printable(analysis::rankName(*ranks.usual)) << '\n';
    for (const auto& rank : std::span(ranks.odd).first(std::min(ranks.odd.size(), mostRanksNamed))) {
        const std::size_t named = std::min(rank.reasons.size(), mostReasons);
        out << "  " << printable(analysis::rankName(*rank.run)) << " (--run " << numberOf(rank.run) << ")\n";
        printWrapped(
            concat(join(std::span(rank.reasons).first(named), "; "),
                   named < rank.reasons.size() ? concat("; and ", rank.reasons.size() - named, " more") : ""),
            out, 5);
    }
    if (ranks.odd.size() > mostRanksNamed)
        out << "  and " << plural(std::ssize(ranks.odd) - std::int64_t{mostRanksNamed}, "more rank") << '\n';
}

} // namespace fusescope::reports
