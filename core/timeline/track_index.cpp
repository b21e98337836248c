#include "core/timeline/track_index.h"

#include "core/analysis/sums/cache.h"
#include "core/support/text.h"
#include "core/timeline/derived_tracks.h"

#include <limits>
#include <map>
#include <set>

namespace fusescope::timeline {

using namespace run;
using Kind = Section::Kind;

namespace {

/// A track's events fall into these groups, and each group that has any into one section.
enum Slot : std::size_t { PhaseSlot, NodeSlot, OpSlot, RangeSlot, ApiSlot, WorkSlot, SlotCount };

std::size_t slotOf(TrackId track, std::size_t slot) {
    return static_cast<std::size_t>(track) * SlotCount + slot;
}

std::size_t slotOf(const Event& event) {
    constexpr std::array byKind{OpSlot,   PhaseSlot, NodeSlot, OpSlot,   ApiSlot,
                                WorkSlot, WorkSlot,  WorkSlot, RangeSlot};
    return slotOf(event.track, byKind.at(static_cast<std::size_t>(event.kind)));
}

void addActivity(std::vector<float>& bins, const Lane& lane, std::int64_t start, std::int64_t end) {
    bins.resize(TrackIndex::activityBins);
    const double scale = TrackIndex::activityBins / static_cast<double>(end - start);
    std::vector<double> busy(bins.size());
    for (std::size_t i = 0; i < lane.size(); ++i) {
        const double from = static_cast<double>(lane[i].start - start) * scale;
        const double to = static_cast<double>(lane[i].end - start) * scale;
        for (auto bin = static_cast<std::size_t>(from); bin < bins.size() && static_cast<double>(bin) < to;
             ++bin)
            busy[bin] +=
                std::min(to, static_cast<double>(bin + 1)) - std::max(from, static_cast<double>(bin));
    }
    for (std::size_t bin = 0; bin < bins.size(); ++bin)
        bins[bin] = std::max(bins[bin], static_cast<float>(busy[bin]));
}

std::span<const analysis::Activity::Lane> lanesOf(const analysis::Activity* activity) {
    return activity != nullptr ? std::span(activity->lanes) : std::span<const analysis::Activity::Lane>();
}

} // namespace

std::optional<Detail> detailAround(const std::vector<Stretch>& pages, Detail wanted, double usualEvents,
                                   double mostEvents) {
    // A page's events are taken to be spread evenly over its stretch.
    const auto eventsWithin = [&](std::int64_t margin) {
        double events = 0;
        for (const Stretch& page : pages) {
            const std::int64_t shared =
                std::min(page.end, wanted.to + margin) - std::max(page.start, wanted.from - margin);
            events += shared < 0 ? 0
                                 : pageRows * static_cast<double>(shared + 1) /
                                       static_cast<double>(page.end - page.start + 1);
        }
        return events;
    };
    if (eventsWithin(0) > mostEvents)
        return std::nullopt;
    const double enough = std::max(usualEvents, std::min(2 * eventsWithin(0), mostEvents));
    std::int64_t margin = 0;
    for (std::int64_t more = std::int64_t{1} << 50; more > margin / 64; more /= 2)
        margin += eventsWithin(margin + more) <= enough ? more : 0;
    return Detail{wanted.from - margin, wanted.to + margin};
}

template <class Visit>
void TrackIndex::forEachEvent(Visit visit) const {
    trace_.events.forEachOnPages([&](const Stretch& page) { return detail_.reaches(page.start, page.end); },
                                 [&](EventId id, const Event& event) {
                                     if (detail_.reaches(event.start, event.end))
                                         visit(id, event);
                                 });
}

TrackIndex::TrackIndex(const Run& run, Detail detail)
    : TrackIndex(run.trace, run.trace.isLong() ? &analysis::activityOf(run) : nullptr,
                 run.trace.isLong() ? detail : Detail()) {}

TrackIndex::TrackIndex(const Trace& trace, const analysis::Activity* activity, Detail detail)
    : trace_(trace), activity_(activity), detail_(detail), eventCounts_(slotOf(trace.tracks.size() + 1, 0)),
      sectionOfSlot_(eventCounts_.size()) {
    start_ = trace.events.empty() && trace.calls.empty() ? 0 : std::numeric_limits<std::int64_t>::max();
    for (const Call& call : trace.calls) {
        start_ = std::min(start_, call.start);
        end_ = std::max(end_, call.end);
    }
    for (const Stretch& page : trace.events.stretches()) {
        start_ = std::min(start_, page.start);
        end_ = std::max(end_, page.end);
    }
    forEachEvent([&](EventId, const Event& event) {
        ++eventCounts_[slotOf(event)];
        isGpuTimed_ = isGpuTimed_ || (event.onGpu() && event.durationNs() > 0);
    });
    // A long run has the same sections whatever its detail.
    for (const analysis::Activity::Lane& lane : lanesOf(activity)) {
        ++eventCounts_[slotOf({.track = lane.track, .kind = lane.kind})];
        isGpuTimed_ = isGpuTimed_ || lane.kind == EventKind::Kernel;
    }
    end_ = std::max(end_, start_ + 1);
    planSections();
    fillSections();
    measureActivity();
}

std::optional<Place> TrackIndex::find(EventId event) const {
    if (!trace_.events.has(event))
        return std::nullopt;
    const std::int64_t start = trace_.events[event].start;
    const int position = sectionOfSlot_[slotOf(trace_.events[event])];
    for (int depth = 0; depth < sections_[position].lanes(); ++depth) {
        const Lane lane = sections_[position].lane(depth);
        for (std::size_t i = lane.firstReaching(static_cast<double>(start));
             i < lane.size() && lane[i].start <= start; ++i)
            if (lane[i].id == event && lane[i].style != Style::Call)
                return Place{position, depth, i};
    }
    return std::nullopt;
}

int TrackIndex::add(Kind kind, std::string title, std::string place) {
    sections_.push_back({kind, std::move(title), std::move(place)});
    return static_cast<int>(sections_.size()) - 1;
}

void TrackIndex::planSections() {
    std::vector<TrackId> threads;
    std::set<std::int64_t> devices;
    for (TrackId id = 0; id <= trace_.tracks.size(); ++id) {
        if (id != 0 && trace_.tracks[id].kind == TrackKind::Stream)
            devices.insert(trace_.tracks[id].owner);
        else if (id != 0)
            threads.push_back(id);
    }
    std::set<int> memories;
    if (activity_ != nullptr)
        for (const auto& entry : activity_->memory)
            memories.insert(static_cast<int>(entry.first));
    else
        for (const MemorySample& sample : trace_.memory)
            memories.insert(sample.device);
    devices.insert(memories.lower_bound(0), memories.end());

    // Section 0 takes the phases, and whatever has no track.
    add(Kind::Calls, "Calls", {});
    // The GPU comes first, since deep stacks of ops would push its kernels out of sight.
    for (const std::int64_t device : devices)
        planGpu(device, concat("GPU ", device));
    for (const TrackId id : threads)
        planThread(id, threads.size() > 1 ? trace_.tracks[id].name : "");
    if (memories.contains(-1))
        sections_[add(Kind::Memory, "Memory", "host")].counter = memoryOf(-1);
}

void TrackIndex::planThread(TrackId track, const std::string& place) {
    const auto plan = [&](Slot slot, Kind kind, const char* title) {
        if (eventCounts_[slotOf(track, slot)] > 0)
            sectionOfSlot_[slotOf(track, slot)] = add(kind, title, place);
    };
    plan(RangeSlot, Kind::Ops, "Annotations");
    plan(NodeSlot, Kind::Nodes, "Nodes");
    plan(OpSlot, Kind::Ops, "Ops");
    plan(ApiSlot, Kind::Api, "CUDA API");
}

void TrackIndex::planGpu(std::int64_t device, const std::string& place) {
    std::map<std::int64_t, TrackId> streams;
    for (TrackId id = 1; id <= trace_.tracks.size(); ++id)
        if (trace_.tracks[id].kind == TrackKind::Stream && trace_.tracks[id].owner == device)
            streams[trace_.tracks[id].number] = id;
    // Preview's kernels have no length, so nothing spans them and none queues.
    if (isGpuTimed_)
        add(Kind::Projection, {}, place);
    for (const auto& [number, id] : streams) {
        if (eventCounts_[slotOf(id, RangeSlot)] > 0)
            sectionOfSlot_[slotOf(id, RangeSlot)] = add(Kind::Ops, concat("Annotations ", number), place);
        if (eventCounts_[slotOf(id, WorkSlot)] > 0)
            sectionOfSlot_[slotOf(id, WorkSlot)] = add(Kind::Stream, concat("Stream ", number), place);
    }
    if (isGpuTimed_)
        add(Kind::Queue, "Queue depth", place);
    sections_[add(Kind::Memory, "Memory", place)].counter = memoryOf(static_cast<int>(device));
}

void TrackIndex::fillSections() {
    for (std::size_t slot = 0; slot < eventCounts_.size(); ++slot)
        sections_[sectionOfSlot_[slot]].slices.reserve(eventCounts_[slot]);
    Id id = 0;
    for (const Call& call : trace_.calls)
        sections_[0].slices.push_back({call.start, call.end, ++id, Style::Call});
    const Styles styles(trace_);
    forEachEvent([&](EventId each, const Event& event) {
        sections_[sectionOfSlot_[slotOf(event)]].slices.push_back(
            {event.start, event.end, each, styles.of(event)});
    });
    for (const analysis::Activity::Lane& lane : lanesOf(activity_))
        if (lane.kind != EventKind::Phase)
            sections_[sectionOfSlot_[slotOf({.track = lane.track, .kind = lane.kind})]].activity = &lane;

    // A GPU's sections are planned in a row: its projection, its streams, then its queue.
    Section* projection = nullptr;
    std::vector<const Section*> streams;
    for (Section& section : sections_) {
        section.arrange();
        if (section.kind == Kind::Projection) {
            projection = &section;
            streams.clear();
        } else if (section.kind == Kind::Stream && projection) {

            streams.push_back(&section);
        } else if (section.kind == Kind::Queue && projection) {
            section.counter = queueDepth(trace_, streams);
            projection->slices = projectOntoGpu(trace_, styles, streams);
            projection->arrange();
            const EventKind owner =
                projection->slices.empty() ? EventKind::Node : trace_.events[projection->slices[0].id].kind;
            projection->title = owner == EventKind::Node ? "Nodes"
                                : owner == EventKind::Op ? "Ops"
                                                         : "Annotations";
        }
    }
}

/// Outside the detail, each bin's peak stands for its samples.
Counter TrackIndex::memoryOf(int device) const {
    std::vector<MemorySample> samples;
    if (activity_ != nullptr && activity_->memory.contains(device))
        for (std::int64_t time = activity_->start; const std::int64_t bytes : activity_->memory.at(device)) {
            if (!detail_.reaches(time, time))
                samples.push_back({time, device, bytes});
            time += activity_->binNs;
        }
    trace_.memory.forEachOnPages([&](const Stretch& page) { return detail_.reaches(page.start, page.end); },
                                 [&](Id, const MemorySample& sample) {
                                     if (sample.device == device && detail_.reaches(sample.time, sample.time))
                                         samples.push_back(sample);
                                 });
    return memoryInUse(std::move(samples));
}

void TrackIndex::measureActivity() {
    for (const analysis::Activity::Lane& lane : lanesOf(activity_)) {
        if (lane.kind == EventKind::Range)
            continue;
        std::vector<float>& bins = lane.kind == EventKind::Kernel ? gpuActivity_ : hostActivity_;
        bins.resize(activityBins);
        const double binsInOne =
            static_cast<double>(end_ - start_) / activityBins / static_cast<double>(activity_->binNs);
        const double first =
            static_cast<double>(start_ - activity_->start) / static_cast<double>(activity_->binNs);
        for (int bin = 0; bin < activityBins; ++bin)
            bins[bin] = std::max(bins[bin],
                                 lane.shareBetween(first + bin * binsInOne, first + (bin + 1) * binsInOne));
    }
    if (activity_ != nullptr)
        return;
    for (const Section& section : sections_) {
        if (section.lanes() == 0 || section.kind == Kind::Projection)
            continue;
        const bool annotates = section.slices[0].style == Style::Range;
        if (section.kind == Kind::Stream)
            addActivity(gpuActivity_, section.lane(0), start_, end_);
        else if (!annotates && (section.kind != Kind::Calls || section.lanes() > 1))
            addActivity(hostActivity_, section.lane(0), start_, end_);
    }
}

} // namespace fusescope::timeline
