#include "core/analysis/overview.h"
#include "core/support/text.h"
#include "reports/text/report.h"
#include "reports/text/text_table.h"

namespace fusescope::reports {

void printJob(const std::shared_ptr<const analysis::Job>& job, std::ostream& out) {
    constexpr std::size_t mostRanksNamed = 8;
    constexpr std::size_t mostReasons = 4;
    const analysis::RankDifferences ranks(*job);
    const auto numberOf = [&](const run::Run* run) { return run - job->runs.data() + 1; };
    const std::int64_t all = std::ssize(job->ranks);
    const std::int64_t alike = all - std::ssize(ranks.odd);
    printWrapped(
        concat("A job of ", plural(all, "rank"), alike == all ? ", which are alike" : "", ". This is ",
               analysis::rankName(*ranks.usual),
               alike < all && alike > 1 ? concat(", which stands for ", formatCount(alike), " of them") : "",
               ". --run N reports on another."),
        out, 0);
    out << "\nRun " << numberOf(ranks.usual) << " of " << all << ": ";
    printReport(analysis::Overview(*ranks.usual, job), out);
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
