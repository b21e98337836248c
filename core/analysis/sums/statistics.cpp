#include "core/analysis/sums/statistics.h"

namespace fusescope::analysis {
namespace {

using run::EventKind;

Id statisticsKey(const run::Event& event) {
    return event.kind == EventKind::Node ? event.node : event.name;
}

bool isInsideItself(const Seen& seen, const Scope& scope) {
    const run::Event& event = seen.event;
    for (const Seen* outer = event.onGpu() ? nullptr : seen.parent; outer != nullptr; outer = outer->parent)
        if (outer->event.kind == event.kind && statisticsKey(outer->event) == statisticsKey(event) &&
            outer->event.track == event.track && scope.holds(*outer))
            return true;
    return false;
}

} // namespace

std::optional<Subject> subjectOf(EventKind kind) {
    switch (kind) {
    case EventKind::Op:
        return Subject::Ops;
    case EventKind::Node:
        return Subject::Nodes;
    case EventKind::Api:
        return Subject::ApiCalls;
    case EventKind::Phase:
    case EventKind::Range:
        return std::nullopt;
    default:
        return Subject::Kernels;
    }
}

StatisticsMeter::Entry& StatisticsMeter::entryOf(Subject subject, const run::Event& event) {
    return entries_.at(static_cast<std::size_t>(subject))
        .try_emplace(statisticsKey(event), trace_)
        .first->second;
}

void StatisticsMeter::add(const Seen& seen, const Scope& scope) {
    const run::Event& event = seen.event;
    const std::int64_t time = scope.timeOf(event);
    if (event.kind == EventKind::Phase)
        for (const Subject subject : {Subject::Ops, Subject::Nodes, Subject::ApiCalls})
            takeFromEnclosing(subject, seen, time);
    const std::optional<Subject> subject = subjectOf(event.kind);
    if (!subject)
        return;
    Entry& entry = entryOf(*subject, event);
    Statistics& row = entry.row;
    row.selfNs += time;
    if (!isInsideItself(seen, scope)) {
        if (row.count++ == 0 || std::pair(time, -seen.id) > std::pair(row.maxNs, -row.longest)) {
            row.kind = event.kind;
            row.name = event.name;
            row.node = subject == Subject::Nodes ? event.node : 0;
            row.longest = seen.id;
            row.maxNs = time;
        }
        row.totalNs += time;
        entry.times.add(time);
    }
    if (!event.onGpu())
        return takeFromEnclosing(*subject, seen, time);
    row.gpuNs += time;
    for (const Seen* outer = seen.parent; outer != nullptr; outer = outer->parent)
        if (const std::optional<Subject> its = subjectOf(outer->event.kind); its && its != Subject::Kernels)
            if (Entry& around = entryOf(*its, outer->event);
                std::exchange(around.lastWork, seen.id) != seen.id)
                around.row.gpuNs += time;
}

void StatisticsMeter::takeFromEnclosing(Subject subject, const Seen& seen, std::int64_t time) {
    for (const Seen* outer = seen.parent;
         outer != nullptr && outer->event.track == seen.event.track && outer->event.kind != EventKind::Phase;
         outer = outer->parent)
        if (isOf(subject, outer->event)) {
            entryOf(subject, outer->event).row.selfNs -= time;
            return;
        }
}

std::array<std::vector<Statistics>, subjectCount> StatisticsMeter::finish() {
    std::array<std::vector<Statistics>, subjectCount> tables;
    for (std::size_t subject = 0; subject < subjectCount; ++subject) {
        std::vector<Statistics>& rows = tables.at(subject);
        std::int64_t selfNs = 0;
        for (auto& [key, entry] : entries_.at(subject)) {
            if (entry.row.count == 0)
                continue;
            Statistics& row = rows.emplace_back(entry.row);
            selfNs += row.selfNs = std::max<std::int64_t>(row.selfNs, 0);
            row.medianNs = entry.times.median();
            row.p95Ns = entry.times.percentile(95);
            row.p99Ns = entry.times.percentile(99);
        }
        for (Statistics& row : rows)
            row.share = selfNs > 0 ? static_cast<double>(row.selfNs) / static_cast<double>(selfNs) : 0;
        // Preview's kernels have only counts.
        std::ranges::sort(rows, {}, [](const Statistics& row) {
            return std::tuple(-row.selfNs, row.selfNs == 0 ? -row.count : 0, row.node, row.name);
        });
    }
    return tables;
}

} // namespace fusescope::analysis
