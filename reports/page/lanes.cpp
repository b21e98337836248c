#include "reports/page/lanes.h"

#include "core/analysis/sums/cache.h"
#include "core/timeline/track_index.h"

#include <algorithm>
#include <limits>
#include <queue>

namespace fusescope::reports::page {
namespace {

using namespace run;

constexpr std::size_t mostSections = 49;
constexpr std::size_t mostLanes = 12;

/// A block for each bin outside the detail. Returns the events that they stand for.
std::int64_t addActivity(const timeline::TrackIndex& index, const analysis::Activity::Lane& activity,
                         std::vector<Bar>& lane) {
    const std::int64_t binNs = index.activity()->binNs;
    std::int64_t events = 0;
    // An event that reaches into the detail is counted in the bin where it starts.
    events -= static_cast<std::int64_t>(
        std::erase_if(lane, [&](const Bar& bar) { return bar.start < index.detail().from; }));
    for (std::size_t bin = 0; bin < activity.starts.size(); ++bin) {
        const std::int64_t start = index.activity()->start + static_cast<std::int64_t>(bin) * binNs;
        if (activity.starts[bin] <= 0 || index.detail().reaches(start, start))
            continue;
        lane.push_back({start, start + binNs * activity.busy[bin] / 255, 0, false, activity.starts[bin]});
        events += activity.starts[bin];
    }
    std::ranges::stable_sort(lane, {}, &Bar::start);
    return events;
}

/// The window's sections of events, or the busiest of them.
void addSections(const Trace& trace, const timeline::TrackIndex& index, Lanes& lanes) {
    std::vector<const timeline::Section*> sections;
    for (const timeline::Section& section : index.sections())
        if ((section.lanes() > 0 || section.activity != nullptr) &&
            section.kind != timeline::Section::Kind::Projection)
            sections.push_back(&section);
    std::ranges::stable_sort(sections, std::greater(), [](const timeline::Section* section) {
        return std::pair(section->kind == timeline::Section::Kind::Calls, section->slices.size());
    });
    sections.resize(std::min(sections.size(), mostSections));
    std::ranges::sort(sections);

    lanes.dropped = trace.events.size();
    for (const timeline::Section* section : sections) {
        Section& shown = lanes.sections.emplace_back(Section{section->title, section->place});
        shown.kind = section->activity != nullptr ? section->activity->kind
                     : section->slices[0].style == timeline::Style::Call
                         ? EventKind::Node
                         : trace.events[section->slices[0].id].kind;
        shown.lanes.resize(std::clamp<std::size_t>(section->lanes(), 1, mostLanes));
        for (const timeline::Slice& slice : section->slices) {
            if (slice.depth >= mostLanes)
                break;
            const bool isCall = slice.style == timeline::Style::Call;
            shown.lanes[slice.depth].push_back({slice.start, slice.end, slice.id, isCall});
            lanes.dropped -= isCall ? 0 : 1;
        }
        if (section->activity != nullptr)
            lanes.dropped -= addActivity(index, *section->activity, shown.lanes[0]);
    }
}

/// The last call, or where there are no calls all from the first kernel on; cut short to `mostBars`.
void chooseWholeRange(const Run& run, std::size_t mostBars, Lanes& lanes) {
    constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();
    const Trace& trace = run.trace;
    const analysis::Census::Count& all = analysis::censusOf(run).whole;
    const std::int64_t last = std::max<std::int64_t>(all.end, 0);
    std::int64_t firstKernel = never;
    for (const analysis::Sums::Row& row : analysis::sumsOver(run, {}).rows)
        if (row.kind == EventKind::Kernel)
            firstKernel = std::min(firstKernel, trace.events[row.first].start);
    std::int64_t from = std::min(firstKernel != never ? firstKernel : all.start, last);
    std::int64_t to = never;
    // A profiler stops inside its last step, which is then empty or cut short.
    for (const Call& call : trace.calls)
        if (to == never || (call.end - call.start) * 4 > to - from || !call.inputs.empty())
            std::tie(from, to) = std::pair(call.start, call.end);

    // The earliest starts are kept in a heap, which also spares the pages after them.
    std::priority_queue<std::int64_t> starts;
    const auto mayCount = [&](const Stretch& page) {
        return page.end >= from && page.start < (starts.size() > mostBars ? starts.top() : to);
    };
    trace.events.forEachOnPages(mayCount, [&](EventId, const Event& event) {
        if (event.start >= from && event.start < to)
            starts.push(event.start);
        if (starts.size() > mostBars + 1)
            starts.pop();
    });
    to = starts.size() > mostBars ? starts.top() : to;
    lanes.wholeFrom = from;
    lanes.wholeTo = to != never ? to : last;
}

/// Hands on a lane's bars, with each run of short and close ones as one.
template <class Take>
void merge(const Lanes& lanes, const std::vector<Bar>& lane, const std::set<EventId>& kept, Take take) {
    Bar run{.count = 0};
    for (const Bar& bar : lane) {
        const bool isShort = (bar.end - bar.start < lanes.grainNs || bar.id == 0) &&
                             (bar.start < lanes.wholeFrom || bar.start >= lanes.wholeTo) &&
                             (bar.isCall || !kept.contains(bar.id));
        if (isShort && run.count > 0 && bar.start - run.end < lanes.grainNs) {
            run.end = bar.end;
            run.count += bar.count;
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

Lanes arrangeLanes(const Run& run, std::size_t mostBars, const std::set<EventId>& kept) {
    Lanes lanes;
    chooseWholeRange(run, mostBars / 2, lanes);
    timeline::Detail detail;
    if (run.trace.isLong()) {
        const analysis::Activity& bins = analysis::activityOf(run);
        const auto binStart = [&](std::int64_t time) { return time - (time - bins.start) % bins.binNs; };
        detail = {binStart(lanes.wholeFrom), binStart(lanes.wholeTo) + bins.binNs - 1};
    }
    addSections(run.trace, timeline::TrackIndex(run, detail), lanes);
    lanes.dropped = std::max<std::int64_t>(lanes.dropped, 0);
    constexpr std::int64_t coarsest = std::int64_t{1} << 61;
    for (int step = 0; lanes.grainNs < coarsest && countBars(lanes, kept) > mostBars;
         ++step) // 1, 2, 5, 10...
        lanes.grainNs = step == 0 ? 1000 : step % 3 == 2 ? lanes.grainNs / 2 * 5 : lanes.grainNs * 2;
    for (Section& section : lanes.sections) {
        for (std::vector<Bar>& lane : section.lanes) {
            std::vector<Bar> fewer;
            merge(lanes, lane, kept, [&](const Bar& bar) {
                fewer.push_back(bar);
                lanes.merged += bar.isBlock() && !bar.isCall ? bar.count : 0;
            });
            lane = std::move(fewer);
        }
    }
    return lanes;
}

} // namespace fusescope::reports::page
