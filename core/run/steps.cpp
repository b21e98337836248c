#include "core/run/steps.h"

#include <algorithm>

namespace fusescope::run {

StepId stepAt(const Trace& trace, std::int64_t time) {
    const auto id = static_cast<StepId>(std::ranges::upper_bound(trace.steps, time, {}, &Step::start) -
                                        trace.steps.begin());
    return id != 0 && time <= trace.steps[id].end ? id : 0;
}

std::pair<CallId, CallId> callsOfStep(const Trace& trace, StepId step) {
    const auto before = [&](std::int64_t time) {
        return static_cast<CallId>(std::ranges::lower_bound(trace.calls, time, {}, &Call::start) -
                                   trace.calls.begin());
    };
    return {before(trace.steps[step].start) + 1, before(trace.steps[step].end)};
}

StepId stepOf(const Trace& trace, Event event) {
    while (event.onGpu() && event.parent != 0)
        event = trace.events[event.parent];
    return stepAt(trace, event.start);
}

} // namespace fusescope::run
