#include "reports/page/lanes.h"

#include "core/timeline/track_index.h"

#include <algorithm>
#include <limits>

namespace fusescope::reports::page {
namespace {

using namespace run;

constexpr std::size_t mostSections = 49;
constexpr std::size_t mostLanes = 12;

/// The window's sections of events, or the busiest of them.
void addSections(const Trace& trace, Lanes& lanes) {
    const timeline::TrackIndex index(trace);
    std::vector<const timeline::Section*> sections;
    for (const timeline::Section& section : index.sections())
        if (section.lanes() > 0 && section.kind != timeline::Section::Kind::Projection)
            sections.push_back(&section);
    std::ranges::stable_sort(sections, std::greater(), [](const timeline::Section* section) {
        return std::pair(section->kind == timeline::Section::Kind::Calls, section->slices.size());
    });
    sections.resize(std::min(sections.size(), mostSections));
    std::ranges::sort(sections);

    lanes.dropped = trace.events.size();
    for (const timeline::Section* section : sections) {
        Section& shown = lanes.sections.emplace_back(Section{section->title, section->place});
        shown.lanes.resize(std::min<std::size_t>(section->lanes(), mostLanes));
        for (const timeline::Slice& slice : section->slices) {
            if (slice.depth >= mostLanes)
                break;
            const bool isCall = slice.style == timeline::Style::Call;
            shown.lanes[slice.depth].push_back({slice.start, slice.end, slice.id, isCall});
            lanes.dropped -= isCall ? 0 : 1;
        }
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
void merge(const Lanes& lanes, const std::vector<Bar>& lane, const std::set<EventId>& kept, Take take) {
    Bar run{.count = 0};
    for (const Bar& bar : lane) {
        const bool isShort = bar.end - bar.start < lanes.grainNs &&
                             (bar.start < lanes.wholeFrom || bar.start >= lanes.wholeTo) &&
                             (bar.isCall || !kept.contains(bar.id));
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
            merge(lanes, lane, kept, [&](const Bar&) { ++count; });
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
            merge(lanes, lane, kept, [&](const Bar& bar) {
                fewer.push_back(bar);
                lanes.merged += bar.count > 1 && !bar.isCall ? bar.count : 0;
            });
            lane = std::move(fewer);
        }
    }
    return lanes;
}

} // namespace fusescope::reports::page
