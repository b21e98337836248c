#include "core/analysis/facts/gpu_summary.h"

#include "core/ir/kinds.h"

#include <algorithm>
#include <optional>

namespace fusescope::analysis {

using namespace run;

namespace {

struct Work {
    std::int64_t start;
    std::int64_t end;
    std::int64_t launched;
    CallId call;
};

std::int64_t deviceOf(const Trace& trace, TrackId stream) {
    return trace.tracks.has(stream) ? trace.tracks[stream].owner : 0;
}

void count(GpuTime& time, const Event& work, std::int64_t durationNs, bool attributed) {
    if (work.kind == EventKind::Kernel) {
        ++time.kernels;
        time.kernelTimeNs += durationNs;
        time.attributed += attributed ? 1 : 0;
    } else {
        ++(work.kind == EventKind::Memcpy ? time.memcpys : time.memsets);
    }
}

/// Work comes in the order it started. `latest` is the one that ends last of those before it.
void addBusyAndIdle(GpuTime& time, std::optional<Work>& latest, const Work& work, bool withinCalls) {
    const std::int64_t busyUntil = latest ? latest->end : work.start;
    if (latest && work.start > busyUntil && (!withinCalls || work.call == latest->call)) {
        time.idleNs += work.start - busyUntil;
        time.waitingForHostNs += std::clamp(work.launched, busyUntil, work.start) - busyUntil;
    }
    if (work.end >= busyUntil) {
        time.busyNs += work.end - std::max(work.start, busyUntil);
        latest = work;
    }
}

} // namespace

GpuSummary summarizeGpu(const Trace& trace, const Scope& scope) {
    GpuSummary summary;
    std::vector<EventId> works;
    for (EventId id = 0; const Event& event : trace.events)
        if (++id; event.onGpu() && scope.holds(event))
            works.push_back(id);
    const auto startOf = [&](EventId id) { return trace.events[id].start; };
    if (!std::ranges::is_sorted(works, {}, startOf))
        std::ranges::stable_sort(works, {}, startOf);

    std::optional<Work> latest;
    std::map<std::int64_t, std::optional<Work>> latestOn;
    for (const EventId id : works) {
        const Event& event = trace.events[id];
        const EventId launch = launchCall(trace, event);
        const Work work{std::max(event.start, scope.from), std::min(event.end, scope.to),
                        launch != 0 ? trace.events[launch].end : scope.from,
                        scope.steps.empty() ? event.call : event.step};
        const bool attributed = owningOp(trace, event) != 0;
        const auto add = [&](GpuTime& time, std::optional<Work>& before) {
            count(time, event, scope.timeOf(event), attributed);
            addBusyAndIdle(time, before, work, !scope.isOfWholeTrace());
        };
        const std::int64_t device = deviceOf(trace, event.track);
        add(summary, latest);
        add(summary.devices[device], latestOn[device]);
    }
    return summary;
}

std::vector<EventId> workLaunchedIn(const Trace& trace, EventId outer) {
    std::vector<EventId> works;
    for (EventId id = outer + 1; id <= trace.events.size(); ++id) {
        EventId around = trace.events[id].onGpu() ? trace.events[id].parent : 0;
        while (around > outer)
            around = trace.events[around].parent;
        if (around == outer)
            works.push_back(id);
    }
    std::ranges::stable_sort(works, {}, [&](EventId id) { return trace.events[id].start; });
    return works;
}

EventId launchCall(const Trace& trace, const Event& work) {
    return work.parent != 0 && trace.events[work.parent].kind == EventKind::Api ? work.parent : 0;
}

EventId owningOp(const Trace& trace, const Event& event) {
    for (EventId id = event.parent; id != 0; id = trace.events[id].parent)
        if (trace.events[id].kind == EventKind::Op || trace.events[id].kind == EventKind::Node)
            return id;
    return 0;
}

run::EventId outermostOp(const run::Trace& trace, const run::Event& event) {
    run::EventId op = owningOp(trace, event);
    for (run::EventId outer = op; outer != 0; outer = trace.events[outer].parent)
        op = trace.events[outer].kind == run::EventKind::Op &&
                     ir::isAten(trace.names[trace.events[outer].name])
                 ? outer
                 : op;
    return op;
}

} // namespace fusescope::analysis
