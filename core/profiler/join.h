#pragma once

#include "core/run/trace.h"

#include <tuple>
#include <unordered_map>

namespace fusescope::profiler {

/// The call that was running at that time; 0 between calls.
run::CallId callAt(const run::Trace& trace, std::int64_t time);

/// Host events by thread with the outer ones first, then GPU work. Of two with the same times, a range is the
/// outer.
inline bool nestsBefore(const run::Event& a, const run::Event& b) {
    const auto rank = [](run::EventKind kind) {
        return kind == run::EventKind::Range ? 0 : static_cast<int>(kind);
    };
    return std::tuple(a.onGpu(), a.track, a.start, b.end, rank(a.kind)) <
           std::tuple(b.onGpu(), b.track, b.start, a.end, rank(b.kind));
}

/// For an `inner` that starts no earlier. Rounded times let a child overhang, so most of it is enough.
inline bool encloses(const run::Event& outer, const run::Event& inner) {
    return outer.track == inner.track &&
           (inner.end <= outer.end || inner.start + inner.durationNs() / 2 < outer.end);
}

/// An event that is not in the trace yet.
struct LooseEvent {
    /// Its times, kind, name, track and launch. A host event may name a parent that is in the trace.
    run::Event event;
    std::uint64_t correlation = 0; ///< Shared by an API call and the GPU work that it made; 0 for none.
};

/// Adds events in any order to a trace, tying GPU work to its API call and host events to the event that
/// encloses them on their thread. Each takes its parent's node and call; one that has no call that way
/// takes the call it starts in, so add the calls first.
class Joiner {
public:
    explicit Joiner(run::Trace& trace) : trace_(trace) {}

    /// O(n log n). Host events already in the trace may enclose the new ones. A driver call that repeats
    /// the correlation of the runtime call around it is left out.
    void add(std::vector<LooseEvent> events);
    bool hasApiCall(std::uint64_t correlation) const { return apiCalls_.contains(correlation); }
    /// Nothing added from now on belongs to an event that is in the trace by now.
    void forgetEarlierEvents();

private:
    void addHostEvents(const std::vector<LooseEvent>& events, std::size_t count);
    run::EventId append(run::Event event);

    run::Trace& trace_;
    run::EventId firstCandidate_ = 1;
    std::unordered_map<std::uint64_t, run::EventId> apiCalls_;
};

} // namespace fusescope::profiler
