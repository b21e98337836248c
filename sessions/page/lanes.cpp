#include "sessions/page/lanes.h"

#include "core/support/text.h"

#include <algorithm>
#include <limits>
#include <map>

namespace fusescope::sessions::page {
namespace {

using namespace profiler;

constexpr std::size_t mostSections = 48;
constexpr std::size_t mostLanes = 12;

/// In the order they are shown within a track.
enum class Layer { Annotations, Nodes, Ops, Api, Phases, Work };
constexpr std::array layerTitles{"Annotations", "Nodes", "Ops", "CUDA API", "Executor", "Stream"};

Layer layerOf(const Event& event) {
    switch (event.kind) {
    case EventKind::Phase:
        return Layer::Phases;
    case EventKind::Range:
        return Layer::Annotations;
    case EventKind::Node:
        return Layer::Nodes;
    case EventKind::Op:
        return Layer::Ops;
    case EventKind::Api:
        return Layer::Api;
    default:
        return Layer::Work;
    }
}

/// Puts each bar in the first lane that is free. Returns how many found none.
std::int64_t stack(std::vector<Bar> bars, Section& section) {
    std::ranges::sort(bars, [](const Bar& first, const Bar& second) {
        return std::tie(first.start, second.end, first.id) < std::tie(second.start, first.end, second.id);
    });
    std::int64_t dropped = 0;
    for (const Bar& bar : bars) {
        const auto free = std::ranges::find_if(
            section.lanes, [&](const std::vector<Bar>& lane) { return lane.back().end <= bar.start; });
        if (free != section.lanes.end())
            free->push_back(bar);
        else if (section.lanes.size() < mostLanes)
            section.lanes.push_back({bar});
        else
            ++dropped;
    }
    return dropped;
}

void addSections(const Trace& trace, Lanes& lanes) {
    std::vector<Bar> calls;
    for (CallId id = 0; const Call& call : trace.calls)
        calls.push_back({call.start, call.end, ++id});
    if (!calls.empty())
        stack(std::move(calls), lanes.sections.emplace_back(Section{"Calls", "", true}));

    // As in the window, a trace without nodes is read for its kernels, so those come first.
    const bool hasNodes = std::any_of(trace.events.begin(), trace.events.end(),
                                      [](const Event& event) { return event.kind == EventKind::Node; });
    const auto threads = std::count_if(trace.tracks.begin(), trace.tracks.end(),
                                       [](const Track& track) { return track.kind == TrackKind::Thread; });
    const Track noTrack;
    const auto trackOf = [&](TrackId id) -> const Track& { return id != 0 ? trace.tracks[id] : noTrack; };
    std::map<std::tuple<bool, TrackId, Layer>, std::vector<Bar>> grouped;
    for (EventId id = 0; const Event& event : trace.events) {
        const bool comesLater = (trackOf(event.track).kind == TrackKind::Stream) == hasNodes;
        grouped[{comesLater, event.track, layerOf(event)}].push_back({event.start, event.end, ++id});
    }

    std::vector<std::size_t> sizes;
    for (const auto& [key, bars] : grouped)
        sizes.push_back(bars.size());
    std::ranges::sort(sizes, std::greater());
    const std::size_t least = sizes.size() > mostSections ? sizes[mostSections - 1] : 0;
    auto ties = std::count(sizes.begin(),
                           sizes.begin() + std::ptrdiff_t(std::min(sizes.size(), mostSections)), least);
    for (auto& [key, bars] : grouped) {
        if (bars.size() < least || (bars.size() == least && ties-- <= 0)) {
            lanes.dropped += std::ssize(bars);
            continue;
        }
        const Track& track = trackOf(std::get<TrackId>(key));
        Section section{layerTitles.at(static_cast<std::size_t>(std::get<Layer>(key))),
                        threads > 1 ? track.name : ""};
        if (track.kind == TrackKind::Stream)
            section = {concat(section.title, ' ', track.number), concat("GPU ", track.owner)};
        lanes.dropped += stack(std::move(bars), section);
        lanes.sections.push_back(std::move(section));
    }
}

/// The last call, or where there are no calls all from the first kernel on; cut short to `mostBars`.
void chooseWholeRange(const Trace& trace, std::size_t mostBars, Lanes& lanes) {
    constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();
    std::int64_t from = never;
    std::int64_t firstKernel = never;
    std::int64_t last = 0;
    for (const Event& event : trace.events) {
        from = std::min(from, event.start);
        last = std::max(last, event.end);
        if (event.kind == EventKind::Kernel)
            firstKernel = std::min(firstKernel, event.start);
    }
    from = std::min(firstKernel != never ? firstKernel : from, last);
    std::int64_t to = never;
    // A profiler stops inside its last step, which is then empty or cut short.
    for (const Call& call : trace.calls)
        if (to == never || (call.end - call.start) * 4 > to - from || !call.inputs.empty())
            std::tie(from, to) = std::pair(call.start, call.end);

    std::vector<std::int64_t> starts;
    for (const Event& event : trace.events)
        if (event.start >= from && event.start < to)
            starts.push_back(event.start);
    if (starts.size() > mostBars) {
        std::ranges::nth_element(starts, starts.begin() + std::ptrdiff_t(mostBars));
        to = starts[mostBars];
    }
    lanes.wholeFrom = from;
    lanes.wholeTo = to != never ? to : last;
}

/// Hands on a lane's bars, with each run of short and close ones as one.
template <class Take>
void merge(const Lanes& lanes, const Section& section, const std::vector<Bar>& lane,
           const std::set<EventId>& kept, Take take) {
    Bar run{.count = 0};
    for (const Bar& bar : lane) {
        const bool isShort = bar.end - bar.start < lanes.grainNs &&
                             (bar.start < lanes.wholeFrom || bar.start >= lanes.wholeTo) &&
                             (section.holdsCalls || !kept.contains(bar.id));
        if (isShort && run.count > 0 && bar.start - run.end < lanes.grainNs) {
            run.end = bar.end;
            ++run.count;
            continue;
        }
        if (run.count > 0)
            take(run);
        run = isShort ? bar : Bar{.count = 0};
        if (!isShort)
            take(bar);
    }
    if (run.count > 0)
        take(run);
}

std::size_t countBars(const Lanes& lanes, const std::set<EventId>& kept) {
    std::size_t count = 0;
    for (const Section& section : lanes.sections)
        for (const std::vector<Bar>& lane : section.lanes)
            merge(lanes, section, lane, kept, [&](const Bar&) { ++count; });
    return count;
}

} // namespace

Lanes arrangeLanes(const Trace& trace, std::size_t mostBars, const std::set<EventId>& kept) {
    Lanes lanes;
    addSections(trace, lanes);
    chooseWholeRange(trace, mostBars / 2, lanes);
    constexpr std::int64_t coarsest = std::int64_t{1} << 61;
    for (int step = 0; lanes.grainNs < coarsest && countBars(lanes, kept) > mostBars;
         ++step) // 1, 2, 5, 10...
        lanes.grainNs = step == 0 ? 1000 : step % 3 == 2 ? lanes.grainNs / 2 * 5 : lanes.grainNs * 2;
    for (Section& section : lanes.sections) {
        for (std::vector<Bar>& lane : section.lanes) {
            std::vector<Bar> fewer;
            merge(lanes, section, lane, kept, [&](const Bar& bar) {
                fewer.push_back(bar);
                lanes.merged += bar.count > 1 && !section.holdsCalls ? bar.count : 0;
            });
            lane = std::move(fewer);
        }
    }
    return lanes;
}

} // namespace fusescope::sessions::page
