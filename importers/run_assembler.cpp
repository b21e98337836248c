#include "importers/run_assembler.h"

#include "core/support/error.h"
#include "core/support/installation.h"
#include "core/support/text.h"
#include "sessions/session.h"

#include <algorithm>
#include <set>

namespace fusescope::importers {
namespace {

using namespace profiler;
using namespace run;

constexpr std::size_t maxEvents = 100'000'000;
constexpr std::int64_t maxBytes = std::int64_t{1} << 50;
constexpr std::int64_t weekNs = 7 * 24 * 3600 * std::int64_t{1'000'000'000};

} // namespace

int toCount(std::int64_t value) {
    return static_cast<int>(std::clamp<std::int64_t>(value, 0, INT32_MAX));
}

std::int64_t toBytes(std::int64_t value) {
    return std::clamp<std::int64_t>(value, 0, maxBytes);
}

RunAssembler::RunAssembler(const std::filesystem::path& file) {
    run_.name = file.filename().string();
    run_.origin = Origin::Trace;
    run_.device = Device::Imported;
    run_.outcome = Outcome::Completed;
    run_.environment["fusescope"] = version();
}

TrackId RunAssembler::thread(std::int64_t process, std::int64_t number) {
    return builder_.track({TrackKind::Thread, process, number});
}

TrackId RunAssembler::stream(std::int64_t device, std::int64_t number) {
    return builder_.track({TrackKind::Stream, device, number});
}

void RunAssembler::nameThread(std::int64_t process, std::int64_t number, std::string_view name) {
    threadNames_[{process, number}] = trim(name);
}

void RunAssembler::add(const LooseEvent& loose) {
    if (events_.size() == maxEvents)
        throw UserError(
            concat("it has more than the limit of ", formatCount(maxEvents), " events. Profile fewer steps"));
    events_.push_back(loose);
    run_.gpuMeasured = run_.gpuMeasured || loose.event.onGpu() || loose.event.kind == EventKind::Api;
}

/// A profiler sometimes gives an event the time 0, decades before the others.
void RunAssembler::dropStrays() {
    std::vector<std::int64_t> starts;
    for (std::size_t index = 0; index < events_.size(); index += events_.size() / 1000 + 1)
        starts.push_back(events_[index].event.start);
    std::ranges::sort(starts);
    const std::int64_t typical = starts[starts.size() / 2];
    const auto isStray = [&](std::int64_t start, std::int64_t end) {
        return start < typical - weekNs || end > typical + weekNs;
    };
    const auto dropped = std::erase_if(
        events_, [&](const LooseEvent& loose) { return isStray(loose.event.start, loose.event.end); });
    std::erase_if(calls_, [&](const Call& call) { return isStray(call.start, call.end); });
    std::erase_if(memory_,
                  [&](const Memory& memory) { return isStray(memory.sample.time, memory.sample.time); });
    if (dropped > 0)
        run_.warnings.add(concat("Left out ", plural(static_cast<std::int64_t>(dropped), "event"),
                                 " dated more than a week from the rest."));
}

void RunAssembler::finishCalls(std::int64_t origin) {
    std::ranges::stable_sort(calls_, {}, &Call::start);
    Table<Call>& calls = run_.trace.calls;
    for (Call& call : calls_) {
        call.start -= origin;
        call.end -= origin;
        // Rounding lets a step overhang the next; a step that mostly overlaps is another thread's.
        Call* previous = calls.empty() ? nullptr : &calls[calls.size()];
        if (previous && previous->end - call.start > (call.end - call.start) / 2)
            continue;
        if (previous)
            previous->end = std::min(previous->end, call.start);
        calls.add(std::move(call));
    }
}

void RunAssembler::finishMemory(std::int64_t origin) {
    std::ranges::stable_sort(memory_, {}, [](const Memory& memory) { return memory.sample.time; });
    std::map<int, std::int64_t> totals;
    for (const Memory& memory : memory_) {
        std::int64_t& total = totals[memory.sample.device];
        total =
            std::clamp((memory.isChange ? total : 0) + std::clamp(memory.sample.bytes, -maxBytes, maxBytes),
                       -maxBytes, maxBytes);
        run_.trace.memory.add({memory.sample.time - origin, memory.sample.device, total});
    }
}

void RunAssembler::finishTracks() {
    std::set<std::int64_t> devices;
    for (TrackId id = 1; id <= run_.trace.tracks.size(); ++id) {
        Track& track = run_.trace.tracks[id];
        if (track.kind == TrackKind::Stream) {
            devices.insert(track.owner);
            track.name = concat("Stream ", track.number);
        } else {
            const std::string& given = threadNames_[{track.owner, track.number}];
            track.name = given.empty() ? concat("Thread ", track.number) : given;
        }
    }
    for (Gpu& gpu : gpus_) {
        if (devices.erase(gpu.index) == 0)
            continue;
        run_.environment.try_emplace("gpu", gpu.name);
        run_.trace.gpus.add(std::move(gpu));
    }
}

void RunAssembler::limitNesting() {
    Table<Event>& events = run_.trace.events;
    std::vector<std::int16_t> depths(static_cast<std::size_t>(events.size()) + 1);
    const auto depthOf = [&](EventId id) -> std::int16_t& { return depths[static_cast<std::size_t>(id)]; };
    bool flattened = false;
    for (EventId id = 1; id <= events.size(); ++id) {
        Event& event = events[id];
        // The last levels are kept for a launch and its work.
        const int deepest = sessions::maxNesting - (event.onGpu() ? 0 : event.kind == EventKind::Api ? 1 : 2);
        for (; depthOf(event.parent) >= deepest; flattened = true)
            event.parent = events[event.parent].parent;
        depthOf(id) = static_cast<std::int16_t>(depthOf(event.parent) + 1);
    }
    if (flattened)
        run_.warnings.add(concat("Events nested more than ", formatCount(sessions::maxNesting),
                                 " deep are shown at that depth."));
}

Run RunAssembler::finish(std::int64_t clockStartNs) {
    if (!events_.empty())
        dropStrays();
    if (events_.empty())
        throw UserError(
            "it holds no ops, kernels or ranges. Check that the profiler was running while the model ran");
    std::int64_t origin = maxTraceTimeNs;
    for (const LooseEvent& loose : events_)
        origin = std::min(origin, loose.event.start);
    for (const Memory& memory : memory_)
        origin = std::min(origin, memory.sample.time);
    for (LooseEvent& loose : events_) {
        loose.event.start -= origin;
        loose.event.end -= origin;
    }
    run_.environment["start_ns"] =
        std::to_string(std::clamp<std::int64_t>(clockStartNs, 0, maxTraceTimeNs) + origin);
    finishCalls(origin);
    finishMemory(origin);
    finishTracks();
    Joiner(run_.trace).add(std::move(events_));
    limitNesting();
    return std::move(run_);
}

} // namespace fusescope::importers
