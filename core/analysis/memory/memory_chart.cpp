#include "core/analysis/memory/memory_chart.h"

#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <utility>

namespace fusescope::analysis {
namespace {

using run::Allocation;

constexpr std::array<std::uint32_t, 8> seriesColors{0x3b82f6, 0xe8923a, 0x0f9d76, 0xd667b8,
                                                    0x8b5cf6, 0xc9a227, 0x0b84b8, 0xdc4a5e};

/// A module's path down to a child of its repeated layer: "model.layers.3.mlp.up" gives "model.layers.*.mlp".
std::string partOfModel(const ir::Program& program, ir::ModuleId module) {
    const std::string path = ir::modulePath(program, module);
    std::vector<std::string_view> names = split(path, '.');
    const auto isIndex = [](std::string_view name) {
        return !name.empty() && std::ranges::all_of(name, isDigit);
    };
    auto index = std::ranges::find_if(names, isIndex);
    // The children of a plain Sequential have nothing but their numbers.
    if (index != names.end() && index + 1 != names.end()) {
        *index = "*";
        names.erase(index + 2, names.end());
    }
    return join(names, ".");
}

/// Which series each block is in. The largest few at the period's fullest moment have their own.
class SeriesChooser {
public:
    SeriesChooser(const run::Run& run, StackedBy by, const MemoryMoment& fullest,
                  std::vector<MemoryChart::Series>& series)
        : program_(run.program), by_(by) {
        for (std::size_t kind = 0; kind < run::memoryKindCount && by == StackedBy::Kind; ++kind) {
            const KindWords& words = wordsFor(static_cast<run::MemoryKind>(kind));
            series.push_back({words.label, words.color});
        }
        if (by == StackedBy::Kind)
            return;
        std::map<std::string, std::int64_t> bytes;
        for (const Allocation* block : fullest.alive)
            bytes[labelOf(*block)] += block->bytes;
        bytes.erase("");
        std::vector<std::pair<std::string, std::int64_t>> largest(bytes.begin(), bytes.end());
        std::ranges::stable_sort(largest, std::greater(), [](const auto& each) { return each.second; });
        series.push_back({"Elsewhere", wordsFor(run::MemoryKind::Other).color});
        for (std::size_t at = 0; at < std::min(largest.size(), seriesColors.size()); ++at) {
            rows_[largest[at].first] = series.size();
            series.push_back({largest[at].first, seriesColors.at(at)});
        }
    }

    std::size_t seriesOf(const Allocation& block) {
        if (by_ == StackedBy::Kind)
            return static_cast<std::size_t>(block.kind);
        const auto own = rows_.find(labelOf(block));
        return own != rows_.end() ? own->second : 0;
    }

private:
    const std::string& labelOf(const Allocation& block) {
        const auto [known, isNew] =
            labels_.try_emplace(by_ == StackedBy::Module ? block.module : block.location);
        if (isNew)
            known->second = by_ == StackedBy::Module
                                ? partOfModel(program_, block.module)
                                : ir::locationLabel(program_, ir::userFrameAt(program_, block.location));
        return known->second;
    }

    const ir::Program& program_;
    StackedBy by_;
    std::map<Id, std::string> labels_;
    std::map<std::string, std::size_t> rows_;
};

} // namespace

std::vector<MemoryPeriod> memoryPeriodsOf(const run::Run& run) {
    const run::Trace& trace = run.trace;
    const auto startOf = [&](Id step) {
        return !trace.steps.empty()    ? (trace.steps.has(step) ? trace.steps[step].start : INT64_MAX)
               : trace.calls.has(step) ? trace.calls[step].start
                                       : INT64_MAX;
    };
    std::vector<MemoryPeriod> periods;
    std::int64_t covered = INT64_MIN;
    for (const run::MemorySpan& span : trace.allocations.spans) {
        if (span.end == span.start || span.end <= covered)
            continue;
        const std::int64_t start = std::max(span.start, std::exchange(covered, span.end));
        // A span opens just before its first step.
        const Id last = stepAtOrBefore(trace, span.end);
        const Id before = stepAtOrBefore(trace, start);
        for (Id step = before + (before < last && (before == 0 || !run.isImported()) ? 1 : 0); step <= last;
             ++step)
            periods.push_back({step == 0 ? "All" : stepInWords(run, step),
                               step == 0 ? start : std::max(start, startOf(step)),
                               std::min(span.end, startOf(step + 1) - 1)});
    }
    if (periods.empty() && !trace.allocations.spans.empty())
        periods.push_back({"What was kept", -run::neverFreed,
                           trace.allocations.failures.empty()
                               ? run::neverFreed - 1
                               : trace.allocations.failures[trace.allocations.failures.size()].time});
    if (periods.empty())
        periods.push_back({"All", -run::neverFreed, run::neverFreed - 1});
    return periods;
}

std::size_t periodNear(std::span<const MemoryPeriod> periods, std::int64_t time) {
    const auto after = std::ranges::upper_bound(periods, time, {}, &MemoryPeriod::start);
    return static_cast<std::size_t>(std::max<std::ptrdiff_t>(after - periods.begin() - 1, 0));
}

MemoryChart::MemoryChart(const run::Run& run, int device, const MemoryPeriod& period, StackedBy by,
                         std::size_t mostColumns) {
    const std::vector<MemoryEdge> edges = edgesOf(run, device);
    const auto first = std::ranges::lower_bound(edges, period.start, {}, &MemoryEdge::time);
    const auto last = std::max(first, std::ranges::upper_bound(edges, period.end, {}, &MemoryEdge::time));
    const auto count = static_cast<std::size_t>(last - first);
    columns.assign(std::clamp<std::size_t>(count, 1, mostColumns), {period.start, -1});
    std::int64_t inUse = 0;
    for (auto edge = edges.begin(); edge != last; ++edge) {
        inUse += edge->bytes;
        if (edge < first)
            continue;
        Column& column = columns[static_cast<std::size_t>(edge - first) * columns.size() / count];
        if (column.bytes < 0 || (inUse > column.bytes && (edge + 1 == last || edge[1].time != edge->time)))
            column = {edge->time, inUse};
    }

    SeriesChooser chooser(
        run, by, MemoryMoment(run, device, std::ranges::max(columns, {}, &Column::bytes).time), series);
    std::vector<std::int64_t> parts(series.size());
    std::int64_t reserved = 0;
    auto edge = edges.begin();
    auto reservation = run.trace.allocations.reservations.begin();
    inUse = 0;
    for (Column& column : columns) {
        for (; edge != edges.end() && edge->time <= column.time; ++edge) {
            parts[chooser.seriesOf(*edge->block)] += edge->bytes;
            inUse += edge->bytes;
        }
        for (; reservation != run.trace.allocations.reservations.end() &&
               (reservation->device != device || reservation->time <= column.time);
             ++reservation)
            reserved = reservation->device == device ? reservation->bytes : reserved;
        column = {column.time, inUse, reserved, parts};
    }
}

std::size_t MemoryChart::columnAt(std::int64_t time) const {
    const auto after = std::ranges::upper_bound(columns, time, {}, &Column::time);
    return static_cast<std::size_t>(std::max<std::ptrdiff_t>(after - columns.begin() - 1, 0));
}

} // namespace fusescope::analysis
