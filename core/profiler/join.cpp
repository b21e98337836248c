#include "core/profiler/join.h"

#include <algorithm>

namespace fusescope::profiler {

using namespace run;

namespace {

std::vector<EventId> hostEventsFrom(const Trace& trace, EventId first) {
    std::vector<EventId> ids;
    for (EventId id = first; id <= trace.events.size(); ++id)
        if (!trace.events[id].onGpu())
            ids.push_back(id);
    std::stable_sort(ids.begin(), ids.end(),
                     [&](EventId a, EventId b) { return nestsBefore(trace.events[a], trace.events[b]); });
    return ids;
}

} // namespace

CallId callAt(const Trace& trace, std::int64_t time) {
    const auto after = std::partition_point(trace.calls.begin(), trace.calls.end(),
                                            [&](const Call& call) { return call.start <= time; });
    const auto id = static_cast<CallId>(after - trace.calls.begin());
    return id != 0 && time <= trace.calls[id].end ? id : 0;
}

void Joiner::add(std::vector<LooseEvent> events) {
    std::stable_sort(events.begin(), events.end(),
                     [](const LooseEvent& a, const LooseEvent& b) { return nestsBefore(a.event, b.event); });
    const auto firstOnGpu = std::partition_point(
        events.begin(), events.end(), [](const LooseEvent& loose) { return !loose.event.onGpu(); });
    addHostEvents(events, static_cast<std::size_t>(firstOnGpu - events.begin()));
    for (auto work = firstOnGpu; work != events.end(); ++work) {
        if (const auto call = apiCalls_.find(work->correlation); call != apiCalls_.end())
            work->event.parent = call->second;
        append(work->event);
    }
}

void Joiner::forgetEarlierEvents() {
    firstCandidate_ = trace_.events.size() + 1;
    apiCalls_.clear();
}

void Joiner::addHostEvents(const std::vector<LooseEvent>& events, std::size_t count) {
    const std::vector<EventId> earlier = hostEventsFrom(trace_, firstCandidate_);
    auto nextEarlier = earlier.begin();
    std::vector<EventId> open;
    const auto closeBefore = [&](const Event& event) {
        while (!open.empty() && !encloses(trace_.events[open.back()], event))
            open.pop_back();
    };

    for (std::size_t i = 0; i < count; ++i) {
        Event event = events[i].event;
        for (; nextEarlier != earlier.end() && !nestsBefore(event, trace_.events[*nextEarlier]);
             ++nextEarlier) {
            closeBefore(trace_.events[*nextEarlier]);
            open.push_back(*nextEarlier);
        }
        closeBefore(event);
        const EventId around = open.empty() ? 0 : open.back();
        const bool correlated = event.kind == EventKind::Api && events[i].correlation != 0;
        const auto twin = correlated ? apiCalls_.find(events[i].correlation) : apiCalls_.end();
        if (twin != apiCalls_.end() && twin->second == around)
            continue;
        if (event.parent == 0 || (around != 0 && trace_.events[around].kind == EventKind::Api))
            event.parent = around;
        open.push_back(append(event));
        if (correlated)
            apiCalls_.try_emplace(events[i].correlation, open.back());
    }
}

EventId Joiner::append(Event event) {
    if (event.parent != 0) {
        const Event& parent = trace_.events[event.parent];
        event.node = event.node != 0 ? event.node : parent.node;
        event.call = event.call != 0 ? event.call : parent.call;
    }
    if (event.call == 0)
        event.call = callAt(trace_, event.start);
    return trace_.events.add(event);
}

} // namespace fusescope::profiler
