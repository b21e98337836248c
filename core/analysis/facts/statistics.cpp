#include "core/analysis/facts/statistics.h"

#include "core/support/median.h"

#include <algorithm>

namespace fusescope::analysis {

using namespace run;

namespace {

struct Tally {
    Statistics row;
    std::vector<std::int64_t> times;
    EventId lastWork = 0; ///< Keeps an op that calls itself from counting a kernel twice.
};

class Tallies {
public:
    Tallies(const Trace& trace, Subject subject, const Scope& scope)
        : trace_(trace), subject_(subject), scope_(scope) {}

    void add(EventId id, std::int64_t time) {
        const Event& event = trace_.events[id];
        if (isOf(subject_, event))
            count(id, time);
        if (event.onGpu())
            addGpuTime(id, time);
        else if (isOf(subject_, event) || event.kind == EventKind::Phase)
            takeFromEnclosing(event, time);
    }

    std::vector<Statistics> rows() {
        std::vector<Statistics> result;
        for (Tally& tally : byKey_) {
            if (tally.times.empty())
                continue;
            const auto percentile = [&](std::size_t percent) {
                const auto rank = static_cast<std::ptrdiff_t>((tally.times.size() * percent + 99) / 100 - 1);
                std::nth_element(tally.times.begin(), tally.times.begin() + rank, tally.times.end());
                return *(tally.times.begin() + rank);
            };
            Statistics& row = result.emplace_back(tally.row);
            row.selfNs = std::max<std::int64_t>(row.selfNs, 0);
            row.medianNs = median(tally.times);
            row.p95Ns = percentile(95);
            row.p99Ns = percentile(99);
        }
        return result;
    }

private:
    std::size_t keyOf(const Event& event) const {
        return static_cast<std::size_t>(subject_ == Subject::Nodes ? event.node : event.name);
    }

    Tally& tallyOf(const Event& event) {
        const std::size_t key = keyOf(event);
        if (key >= byKey_.size())
            byKey_.resize(key + 1);
        return byKey_[key];
    }

    void count(EventId id, std::int64_t time) {
        const Event& event = trace_.events[id];
        Tally& tally = tallyOf(event);
        Statistics& row = tally.row;
        row.selfNs += time;
        if (isInsideItself(event))
            return;
        if (row.count++ == 0 || time > row.maxNs) {
            row.name = event.name;
            row.node = subject_ == Subject::Nodes ? event.node : 0;
            row.longest = id;
            row.maxNs = time;
        }
        row.totalNs += time;
        tally.times.push_back(time);
    }

    bool isInsideItself(const Event& event) const {
        for (EventId id = event.onGpu() ? 0 : event.parent; id != 0; id = trace_.events[id].parent)
            if (const Event& outer = trace_.events[id]; outer.kind == event.kind &&
                                                        keyOf(outer) == keyOf(event) &&
                                                        outer.track == event.track && scope_.holds(outer))
                return true;
        return false;
    }

    void addGpuTime(EventId work, std::int64_t time) {
        for (EventId id = work; id != 0; id = trace_.events[id].parent) {
            if (!isOf(subject_, trace_.events[id]))
                continue;
            Tally& tally = tallyOf(trace_.events[id]);
            tally.row.gpuNs += tally.lastWork != work ? time : 0;
            tally.lastWork = work;
        }
    }

    void takeFromEnclosing(const Event& event, std::int64_t time) {
        for (EventId id = event.parent; id != 0; id = trace_.events[id].parent) {
            const Event& outer = trace_.events[id];
            if (outer.track != event.track || outer.kind == EventKind::Phase)
                return;
            if (isOf(subject_, outer)) {
                tallyOf(outer).row.selfNs -= time;
                return;
            }
        }
    }

    const Trace& trace_;
    Subject subject_;
    const Scope& scope_;
    std::vector<Tally> byKey_;
};

} // namespace

bool isOf(Subject subject, const Event& event) {
    switch (subject) {
    case Subject::Kernels:
        return event.onGpu();
    case Subject::Ops:
        return event.kind == EventKind::Op;
    case Subject::Nodes:
        return event.kind == EventKind::Node;
    case Subject::ApiCalls:
        return event.kind == EventKind::Api;
    }
    return false;
}

std::vector<Statistics> statistics(const Trace& trace, Subject subject, const Scope& scope) {
    Tallies tallies(trace, subject, scope);
    EventId id = 0;
    for (const Event& event : trace.events) {
        ++id;
        if (scope.holds(event))
            tallies.add(id, scope.timeOf(event));
    }
    std::vector<Statistics> rows = tallies.rows();
    double self = 0;
    for (const Statistics& row : rows)
        self += static_cast<double>(row.selfNs);
    for (Statistics& row : rows)
        row.share = self > 0 ? static_cast<double>(row.selfNs) / self : 0;
    std::stable_sort(rows.begin(), rows.end(),
                     [](const Statistics& a, const Statistics& b) { // Preview's kernels have only counts.
                         return a.selfNs == 0 && b.selfNs == 0 ? a.count > b.count : a.selfNs > b.selfNs;
                     });
    return rows;
}

} // namespace fusescope::analysis
