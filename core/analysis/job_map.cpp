#include "core/analysis/job_map.h"

#include "core/analysis/sums/cache.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>

namespace fusescope::analysis {
namespace {

using Span = std::pair<std::int64_t, std::int64_t>;

/// A step's kernels may run well after its host has gone on.
std::vector<std::pair<std::string, Span>> stepsOfRank(const run::Run& run) {
    const Census& census = censusOf(run);
    std::vector<std::pair<std::string, Span>> steps;
    std::int64_t lastEnd = INT64_MIN;
    for (const DividedStep& step : stepsToDivide(run)) {
        const std::int64_t end =
            std::max(step.end, (step.step != 0 ? census.steps[step.step] : census.calls[step.call]).gpuEnd);
        // A trace begins with the GPU still on the step before, whose launches it lacks.
        if (lastEnd == INT64_MIN && step.step == 0 && census.calls[0].gpuEnd < end)
            lastEnd = census.calls[0].gpuEnd;
        if (!step.isWarmUp)
            steps.push_back({step.step != 0 ? concat("Step ", step.step) : stepName(run, step.call),
                             {std::min(std::max(step.start, lastEnd), end), end}});
        lastEnd = end;
    }
    if (run.trace.steps.empty() && run.trace.calls.empty() && census.whole.events > 0)
        steps.push_back({"The trace", {census.whole.start, census.whole.end}});
    return steps;
}

/// For each run, how long it waited in each collective, with that collective's start.
std::vector<std::vector<Span>> waitsByRun(const Job& job) {
    std::vector<std::vector<Span>> waits(job.runs.size());
    for (const Collectives::Match& match : job.collectives.matches)
        for (const Collectives::Member& member : match.members)
            waits[job.collectives.ranks[member.rank].run].emplace_back(
                member.event->start, member.event->durationNs - match.movingNs());
    return waits;
}

std::vector<double> cellsOfRank(const run::Run& run, std::size_t position, const JobMap& map,
                                const std::vector<Span>& waits) {
    std::vector<double> cells(map.steps.size(), -1);
    std::map<std::int64_t, std::pair<std::int64_t, std::size_t>> byEnd;
    for (std::size_t at = 0; at < map.steps.size(); ++at)
        if (const auto span = map.steps[at].spans.find(position); span != map.steps[at].spans.end()) {
            byEnd[span->second.second] = {span->second.first, at};
            cells[at] = map.measure == JobMap::Measure::Time
                            ? static_cast<double>(span->second.second - span->second.first)
                        : map.measure == JobMap::Measure::Waiting ? 0
                                                                  : -1;
        }
    double unused = 0;
    const auto cellAt = [&](std::int64_t time) -> double& {
        const auto step = byEnd.upper_bound(time);
        return step != byEnd.end() && time >= step->second.first ? cells[step->second.second] : unused;
    };
    if (map.measure == JobMap::Measure::Memory) {
        for (const run::MemorySample& sample : run.trace.memory)
            if (double& cell = cellAt(sample.time); (sample.device >= 0) == run.hasLaunches())
                cell = std::max(cell, static_cast<double>(sample.bytes));
        return cells;
    }
    // Ranks wait for each other, so their steps take equally long. What tells them apart is the time without
    // that.
    for (const auto& [start, ns] : waits) {
        double& cell = cellAt(start);
        cell = std::max(cell + static_cast<double>(map.measure == JobMap::Measure::Time ? -ns : ns), 0.0);
    }
    return cells;
}

bool areAlike(const std::vector<double>& a, const std::vector<double>& b, double scale) {
    constexpr double mostApart = 0.1;
    double sum = 0;
    double most = 0;
    for (std::size_t at = 0; at < a.size(); ++at) {
        if ((a[at] < 0) != (b[at] < 0))
            return false;
        sum += a[at] - b[at];
        most = std::max(most, std::abs(a[at] - b[at]));
    }
    return std::abs(sum) <= mostApart * scale * static_cast<double>(a.size()) && most <= scale / 2;
}

} // namespace

JobMap::JobMap(const Job& job, Measure of) : measure(of) {
    constexpr std::size_t mostSteps = 200;
    constexpr std::size_t mostRows = 64;
    std::map<std::string, std::size_t> columns;
    double stepNs = 0;
    double count = 0;
    for (const Job::Rank& rank : job.ranks)
        for (const auto& [name, span] : stepsOfRank(*rank.run)) {
            if (!columns.contains(name) && steps.size() == mostSteps)
                break;
            const auto [column, isNew] = columns.try_emplace(name, steps.size());
            (isNew ? steps.emplace_back(Step{name}) : steps[column->second])
                .spans[rank.run - job.runs.data()] = span;
            stepNs += (static_cast<double>(span.second - span.first) - stepNs) / ++count;
        }
    const std::vector<std::vector<Span>> waits = waitsByRun(job);
    const std::size_t straggler =
        job.collectives.straggler ? job.collectives.ranks[*job.collectives.straggler].run : job.runs.size();
    std::vector<std::vector<double>> firsts;
    for (const Job::Rank& rank : steps.empty() ? std::span<const Job::Rank>() : job.ranks) {
        const auto position = static_cast<std::size_t>(rank.run - job.runs.data());
        const std::vector<double> cells = cellsOfRank(*rank.run, position, *this, waits[position]);
        const double scale = measure == Measure::Memory ? std::ranges::max(cells) / 2 : stepNs;
        const auto isLike = [&](std::size_t row) {
            return position != straggler && rows[row].runs.front() != straggler &&
                   areAlike(firsts[row], cells, std::max(scale, 0.0));
        };
        std::size_t like = 0;
        while (like < std::min(rows.size(), mostRows - 1) && !isLike(like))
            ++like;
        if (like == rows.size()) {
            firsts.push_back(cells);
            rows.push_back({.cells = cells});
        }
        Row& row = rows[like];
        row.runs.push_back(position);
        for (std::size_t at = 0; at < cells.size(); ++at)
            row.cells[at] += (cells[at] - row.cells[at]) / static_cast<double>(row.runs.size());
    }
    for (Row& row : rows) {
        std::vector<int> ranks;
        for (const std::size_t position : row.runs)
            ranks.push_back(job.runs[position].rank);
        row.label = capitalized(
            ranks.front() >= 0 ? ranksInWords(ranks)
                               : concat(job.runs[row.runs.front()].name,
                                        ranks.size() > 1 ? concat(" and ", ranks.size() - 1, " more") : ""));
    }
    std::ranges::stable_sort(rows, {}, [](const Row& row) { return row.runs.size(); });
}

std::string JobMap::cellInWords(double cell) const {
    return cell < 0                     ? ""
           : measure == Measure::Memory ? formatMemory(std::llround(cell))
                                        : formatDuration(std::llround(cell));
}

std::int64_t shiftOf(const Job& job, std::size_t run) {
    const std::vector<Collectives::Rank>& ranks = job.collectives.ranks;
    const auto own = std::ranges::find(ranks, run, &Collectives::Rank::run);
    return own != ranks.end() ? own->shiftNs
                              : shiftByClocks(job.runs[run], job.runs[ranks.empty() ? 0 : ranks.front().run]);
}

RankLane::RankLane(const Job& job, std::size_t position, std::int64_t from, std::int64_t to) : run(position) {
    constexpr std::size_t mostBars = 200'000;
    const run::Run& own = job.runs[position];
    const std::int64_t shift = shiftOf(job, position);
    const Scope scope{.from = from - shift, .to = to - shift};
    std::map<run::NameId, std::optional<Part>> parts;
    const auto add = [&](const Seen& seen) {
        const run::Event& event = seen.event;
        if (!scope.holds(seen) || event.onGpu() != own.gpuMeasured ||
            (!event.onGpu() && seen.parent != nullptr && seen.parent->atenOp != nullptr))
            return;
        const auto [part, isNew] = parts.try_emplace(event.name);
        if (const std::string& name = own.trace.names[event.name]; isNew)
            part->second = event.kind == run::EventKind::Kernel ? partOfKernel(name)
                           : event.onGpu()                      ? Part::Copies
                           : name.starts_with("c10d::")         ? std::nullopt
                                                                : partOfOp(name);
        if (const std::optional<Part> known = part->second; known && bars.size() < mostBars)
            bars.push_back({seen.id, event.start + shift, event.end + shift, event.name, *known});
    };
    walkEvents(own, add, pagesOf(own, scope));
}

} // namespace fusescope::analysis
