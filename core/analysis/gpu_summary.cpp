#include "core/analysis/gpu_summary.h"

#include <algorithm>

namespace fusescope::analysis {

using namespace profiler;

namespace {

struct Work {
    std::int64_t start;
    std::int64_t end;
    std::int64_t launched;
    CallId call;
};

void addBusyAndIdle(GpuSummary& summary, std::vector<Work> works, bool withinCalls) {
    std::sort(works.begin(), works.end(), [](const Work& a, const Work& b) { return a.start < b.start; });
    const Work* latest = nullptr;
    for (const Work& work : works) {
        const std::int64_t busyUntil = latest ? latest->end : work.start;
        if (latest && work.start > busyUntil && (!withinCalls || work.call == latest->call)) {
            summary.idleNs += work.start - busyUntil;
            summary.waitingForHostNs += std::clamp(work.launched, busyUntil, work.start) - busyUntil;
        }
        if (work.end >= busyUntil) {
            summary.busyNs += work.end - std::max(work.start, busyUntil);
            latest = &work;
        }
    }
}

} // namespace

GpuSummary summarizeGpu(const Trace& trace, const Scope& scope) {
    GpuSummary summary;
    std::vector<Work> works;
    works.reserve(static_cast<std::size_t>(trace.events.size())); // Pages that stay empty cost nothing.
    for (const Event& event : trace.events) {
        if (!event.onGpu() || !scope.holds(event))
            continue;
        if (event.kind == EventKind::Kernel) {
            ++summary.kernels;
            summary.kernelTimeNs += scope.timeOf(event);
            summary.attributed += owningOp(trace, event) != 0 ? 1 : 0;
        } else {
            ++(event.kind == EventKind::Memcpy ? summary.memcpys : summary.memsets);
        }
        const EventId launch = launchCall(trace, event);
        works.push_back({std::max(event.start, scope.from), std::min(event.end, scope.to),
                         launch != 0 ? trace.events[launch].end : scope.from, event.call});
    }
    addBusyAndIdle(summary, std::move(works), !scope.calls.empty());
    return summary;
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

} // namespace fusescope::analysis
