#include "core/analysis/facts/surroundings.h"

#include "core/ir/kinds.h"

#include <algorithm>
#include <optional>

namespace fusescope::analysis {

using namespace run;

std::vector<EventId> workLaunchedIn(const Trace& trace, EventId outer) {
    // The GPU may lag far behind, but its work is of the call that launched it, and clocks differ by little.
    constexpr std::int64_t skewNs = 1'000'000'000;
    constexpr std::int64_t longestLagNs = 10 * skewNs;
    const Event around = trace.events[outer];
    const auto mayHaveWork = [&](const Stretch& page) {
        return trace.events.isHeld() ||
               (around.call != 0
                    ? page.firstCall <= around.call + 1 && page.lastCall >= around.call - 1
                    : page.start <= around.end + longestLagNs && page.end >= around.start - skewNs);
    };
    std::vector<std::pair<std::int64_t, EventId>> starts;
    trace.events.forEachOnPages(mayHaveWork, [&](EventId id, const Event& work) {
        EventId inside = work.onGpu() ? work.parent : 0;
        while (inside > outer)
            inside = trace.events[inside].parent;
        if (inside == outer)
            starts.emplace_back(work.start, id);
    });
    std::ranges::sort(starts);
    std::vector<EventId> works;
    std::ranges::transform(starts, std::back_inserter(works), &std::pair<std::int64_t, EventId>::second);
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
