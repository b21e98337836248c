#include "importers/profiler_checks.h"

#include "core/support/text.h"

#include <algorithm>

namespace fusescope::importers {
namespace {

/// Around what python/fusescope/gpu_profiling.py does as a timeline starts and ends.
constexpr std::string_view profilersOwn = "fusescope profiler";
/// Around what python/fusescope/checks/running.py computes beside the program.
constexpr std::string_view checksOwn = "fusescope check";

} // namespace

std::vector<bool> profilersEvents(const run::Trace& trace) {
    std::vector<bool> isOwn{false};
    std::vector<const run::Event*> ranges;
    for (const run::Event& event : trace.events) {
        const bool isRange = trace.names[event.name] == profilersOwn || trace.names[event.name] == checksOwn;
        isOwn.push_back(isRange || isOwn[event.parent]);
        if (isRange)
            ranges.push_back(&event);
    }
    // Kineto shows what it does meanwhile in a process of its own, whose number is negative.
    for (run::EventId id = 1; id <= trace.events.size(); ++id)
        if (const run::Event& event = trace.events[id]; trace.tracks[event.track].owner < 0)
            isOwn[id] = std::ranges::any_of(ranges, [&](const run::Event* range) {
                return range->start <= event.start && event.start < range->end;
            });
    return isOwn;
}

Losses lossesIn(const run::Trace& trace, const std::vector<bool>& isOwn, std::int64_t until) {
    std::vector<bool> hasWork(isOwn.size());
    for (run::EventId id = trace.events.size(); id > 0; --id)
        if (trace.events[id].onGpu() || hasWork[id])
            hasWork[trace.events[id].parent] = true;
    Losses losses;
    bool heardOfGpu = false;
    bool warmedUp = false;
    bool captured = false;
    for (run::EventId id = 1; id <= trace.events.size(); ++id) {
        const run::Event& event = trace.events[id];
        heardOfGpu = heardOfGpu || event.kind == run::EventKind::Api || event.onGpu();
        if (event.kind != run::EventKind::Api || event.start > until ||
            (event.parent != 0 && trace.events[event.parent].kind == run::EventKind::Api))
            continue;
        const std::string& name = trace.names[event.name];
        captured = captured || contains(name, "StreamBeginCapture");
        if (!contains(name, "LaunchKernel") && !contains(name, "LaunchCooperativeKernel"))
            continue;
        warmedUp = warmedUp || isOwn[id];
        losses.launches += isOwn[id] ? 0 : 1;
        losses.lost += isOwn[id] || hasWork[id] ? 0 : 1;
    }
    // What is launched into a CUDA graph does not run. A timeline that starts meanwhile has no warm-up.
    if (captured || !warmedUp)
        return {.hasNoCupti = !heardOfGpu && std::ranges::count(trace.names, profilersOwn) > 0};
    return losses;
}

} // namespace fusescope::importers
