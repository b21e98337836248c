#include "reports/text/time_spent.h"

#include "core/analysis/facts/roofline.h"
#include "core/analysis/facts/start_up.h"
#include "core/analysis/facts/what_if.h"
#include "core/analysis/step_bars.h"
#include "core/support/text.h"
#include "reports/text/text_table.h"

#include <algorithm>
#include <cmath>
#include <ostream>
#include <span>

namespace fusescope::reports {
namespace {

using Bar = analysis::StepBars::Bar;

/// Those of whole devices, and the steps that took most of the time, in their own order.
std::vector<Bar> longestBars(const std::vector<Bar>& bars, std::size_t most) {
    std::vector<const Bar*> chosen;
    std::ranges::transform(bars, std::back_inserter(chosen), [](const Bar& bar) { return &bar; });
    std::ranges::stable_sort(chosen, std::greater(), [](const Bar* bar) {
        return bar->start == INT64_MIN ? INT64_MAX : bar->isWarmUp ? 0 : bar->end - bar->start;
    });
    chosen.resize(std::min(chosen.size(), most));
    std::ranges::sort(chosen);
    std::vector<Bar> kept;
    std::ranges::transform(chosen, std::back_inserter(kept), [](const Bar* bar) { return *bar; });
    return kept;
}

void printOps(const analysis::Roofline& roofline, std::span<const analysis::Roofline::Point> points,
              std::ostream& out) {
    const bool isTimed = roofline.isTimed();
    TextTable table({isTimed ? "Lost>" : "Arithmetic>", "Each>", isTimed ? "Of roof>" : "Traffic>",
                     isTimed ? "Bound by" : "", "Line", "Op"});
    for (const analysis::Roofline::Point& point : points)
        table.add({isTimed ? formatDuration(point.lostNs) : analysis::formatOperations(point.operations),
                   formatDuration(std::llround(point.ns)),
                   isTimed ? formatShare(point.shareOfRoof) : formatBytes(std::llround(point.bytes)),
                   nameOf(point.bound), point.source, point.label},
                  TextTable::kernelWidth);
    table.print(out << (isTimed ? "\nOps that lose most time against their roof\n"
                                : "\nFLOPs and memory traffic of the costliest ops\n"));
    if (!roofline.summary.empty())
        printWrapped(roofline.summary, out, 2);
}

void printCriticalPath(const analysis::Overview& overview, std::ostream& out) {
    const std::size_t step = analysis::usualStepIn(overview.run, overview.breakdown);
    if (!analysis::hasCriticalPath(overview.run, overview.breakdown, step))
        return;
    const analysis::StepPath path(overview.run, overview.breakdown, step);
    printWrapped(concat("The critical path of ", step != 0 ? "a usual step" : "the trace", " is ",
                        formatDuration(path.lengthNs()), " long: ", path.inWords(), '.'),
                 out, 2);
}

} // namespace

void printBreakdown(const analysis::Overview& overview, std::ostream& out) {
    constexpr std::size_t mostBars = 16;
    analysis::StepBars steps(overview);
    // Many ranks would leave no room for the steps.
    if (overview.job->ranks.size() > mostBars / 2)
        std::erase_if(steps.bars, [&](const auto& bar) { return bar.run != &overview.run; });
    const auto own = std::ranges::find(steps.bars, &overview.run, &analysis::StepBars::Bar::run);
    if (own == steps.bars.end() || overview.breakdown.isTooShort)
        return;
    const analysis::Shares& first = own->shares;
    TextTable parts({"Time>", "Share>", "Part"});
    for (const analysis::Part part : first.largest())
        parts.add(
            {formatDuration(first[part]), formatShare(first.shareOf(first[part])), wordsFor(part).label});
    out << "\nWhere the time goes: " << printable(own->label) << ", " << formatDuration(first.totalNs())
        << (overview.breakdown.isAllWarmUp ? " of warm-up\n" : " without warm-up\n");
    parts.print(out);
    printCriticalPath(overview, out);

    TextTable table({"", "Time>", "Computing>", "Communication>", "Copies>", "Idle>", ""});
    for (const auto& bar : longestBars(steps.bars, mostBars)) {
        const analysis::Shares& shares = bar.shares;
        const auto share = [&](std::int64_t time) {
            return time > 0 ? formatShare(shares.shareOf(time)) : "-";
        };
        const std::int64_t talking = shares[analysis::Part::Communication];
        const std::int64_t copying = shares[analysis::Part::Copies];
        table.add({bar.label, formatDuration(shares.totalNs()), share(shares.computingNs()), share(talking),
                   share(copying), share(shares.totalNs() - shares.computingNs() - talking - copying),
                   bar.remark});
    }
    if (steps.bars.size() > mostBars)
        table.add({"and " + plural(static_cast<std::int64_t>(steps.bars.size() - mostBars), "shorter row")});
    if (steps.bars.size() > 1)
        table.print(out << '\n');
}

void printStartUp(const run::Run& run, std::ostream& out) {
    constexpr std::size_t mostRows = 10;
    const analysis::StartUp startUp(run);
    if (startUp.rows.empty())
        return;
    const std::vector<ir::CompileStage> stages = startUp.whole.stages();
    std::vector<std::string> headings{"Plan", "Time>"};
    for (const ir::CompileStage stage : stages)
        headings.push_back(concat(analysis::wordsFor(stage).label, '>'));
    headings.emplace_back(run.program.cacheLookups.empty() ? "" : "Caches");
    TextTable table(headings);
    const auto addRow = [&](std::string title, const analysis::StartUp::Times& times, std::string caches) {
        std::vector<std::string> cells{std::move(title), formatDuration(times.totalNs())};
        for (const ir::CompileStage stage : stages)
            cells.push_back(times[stage] > 0 ? formatDuration(times[stage]) : "-");
        cells.push_back(std::move(caches));
        table.add(cells);
    };
    if (startUp.rows.size() > 1)
        addRow("All", startUp.whole, "");
    for (const auto& row : std::span(startUp.rows).first(std::min(startUp.rows.size(), mostRows)))
        addRow(concat(row.title, row.isLater ? ", later" : ""), row, row.caches);
    if (startUp.rows.size() > mostRows)
        table.add({"and " + plural(static_cast<std::int64_t>(startUp.rows.size() - mostRows), "more row")});
    printWrapped(startUp.headline, out << "\nStart-up\n", 2);
    table.print(out);
}

void printSteps(const analysis::Overview& overview, std::ostream& out) {
    constexpr std::size_t mostSpans = 24;
    const analysis::Steps& steps = overview.steps;
    if (steps.spans.empty())
        return;
    TextTable table({"Step>", "Time>", "Kind", "Calls>", "What happened"});
    for (const auto& span : std::span(steps.spans).first(std::min(steps.spans.size(), mostSpans))) {
        const analysis::Steps::Step& shown = steps.all[span.shown];
        table.add({span.numbers(), formatDuration(span.medianNs), overview.run.trace.steps[span.first].kind,
                   formatCount(shown.calls),
                   concat(span.isCutShort ? "did not finish; "
                          : span.isWarmUp ? "warm-up; "
                                          : "",
                          nameOf(span.state), span.fewestAndMost ? "; " + span.launchesInWords() : "")});
    }
    if (steps.spans.size() > mostSpans)
        table.add(
            {"", "", "and " + plural(static_cast<std::int64_t>(steps.spans.size() - mostSpans), "more row")});
    table.print(out << "\nSteps\n");
}

void printLaunchPlaces(const run::Run& run, std::ostream& out) {
    constexpr std::size_t mostPlaces = 12;
    const std::vector<analysis::LaunchPlace> places =
        run.trace.steps.empty() ? std::vector<analysis::LaunchPlace>() : analysis::launchPlaces(run);
    if (places.empty())
        return;
    TextTable table({"Launches>", "Waits>", "Line", "Ops"});
    for (const auto& place : std::span(places).first(std::min(places.size(), mostPlaces)))
        table.add({formatCount(place.launches.kernels),
                   place.launches.waits > 0 ? formatCount(place.launches.waits) : "-", place.place,
                   place.what},
                  TextTable::kernelWidth);
    out << "\nWhere a steady step launches and waits"
        << (places.size() > mostPlaces ? concat(": the first ", mostPlaces, " of ", places.size(), " lines\n")
                                       : "\n");
    table.print(out);
}

void printRoofline(const run::Run& run, std::ostream& out) {
    constexpr std::size_t mostPoints = 8;
    const analysis::Roofline roofline(run);
    if (roofline.points.empty())
        return;
    if (roofline.isOfOps)
        return printOps(roofline,
                        std::span(roofline.points).first(std::min(roofline.points.size(), mostPoints)), out);
    const bool isTimed = roofline.isTimed();
    TextTable table({"Arithmetic>", "Traffic>", isTimed ? "Time>" : "Op by op>", "Node", ""});
    for (const auto& point : std::span(roofline.points).first(std::min(roofline.points.size(), mostPoints)))
        table.add({analysis::formatOperations(point.operations), formatBytes(std::llround(point.bytes)),
                   isTimed                  ? formatDuration(std::llround(point.ns))
                   : point.unfusedBytes > 0 ? formatBytes(std::llround(point.unfusedBytes))
                                            : "-",
                   point.label, isTimed ? point.verdict() : ""});
    out << (isTimed ? "\nWhat bounds the costliest nodes\n"
                    : "\nFLOPs and memory traffic of the largest nodes\n");
    table.print(out);
    if (!roofline.summary.empty())
        printWrapped(roofline.summary, out, 2);
}

} // namespace fusescope::reports
