#pragma once

#include "core/profiler/trace_builder.h"
#include "core/run/run.h"
#include "core/support/text.h"

#include <random>

namespace fusescope::testing {

inline constexpr int nodesInLongRun = 200;
inline constexpr int eventsInEachCall = 5 * nodesInLongRun;

/// Made-up calls in the shape of a GPU capture: each node nests two ops and a launch, and has one kernel.
inline run::Run longRun(int events) {
    using namespace run;
    Run made{.name = "made up", .device = Device::Cuda, .gpuMeasured = true, .outcome = Outcome::Completed};
    for (int node = 0; node < nodesInLongRun; ++node)
        made.program.nodes.add({});
    profiler::TraceBuilder builder(made.trace);
    const TrackId thread = builder.track({TrackKind::Thread, 1, 1, "main thread"});
    const TrackId stream = builder.track({TrackKind::Stream, 0, 7, "Stream 7"});
    std::vector<NameId> names(40);
    for (int number = 0; NameId & name : names)
        name = builder.name(concat("aten::operation_", number++));
    std::mt19937 random(1);
    std::int64_t time = 0;
    std::int64_t gpuTime = 0;
    for (CallId call = 1; made.trace.events.size() < events; ++call) {
        const std::int64_t callStart = time;
        for (ir::NodeId node = 1; node <= nodesInLongRun; ++node) {
            const std::int64_t unit = 500 + static_cast<std::int64_t>(random() % 2000);
            EventId parent = 0;
            int inset = 0;
            for (const EventKind kind : {EventKind::Node, EventKind::Op, EventKind::Op, EventKind::Api}) {
                parent = made.trace.events.add({time + inset * unit, time + (10 - inset) * unit, parent, node,
                                                call, names[(node + inset) % names.size()], thread, 0, kind});
                ++inset;
            }
            const std::int64_t start = std::max(gpuTime, time + 8 * unit) + 1000;
            gpuTime = start + 1000 + static_cast<std::int64_t>(random() % 22'000);
            made.trace.events.add({start, gpuTime, parent, node, call, names[node % names.size()], stream, 0,
                                   EventKind::Kernel});
            time += 10 * unit;
        }
        time = std::max(time, gpuTime);
        made.trace.calls.add({.start = callStart, .end = time});
        time += 50'000;
    }
    return made;
}

} // namespace fusescope::testing
