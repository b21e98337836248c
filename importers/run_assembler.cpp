#include "importers/run_assembler.h"

#include "core/run/range_roles.h"
#include "core/support/installation.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>

namespace fusescope::importers {
namespace {

using namespace profiler;
using namespace run;

} // namespace

int toCount(std::int64_t value) {
    return static_cast<int>(std::clamp<std::int64_t>(value, 0, INT32_MAX));
}

std::int64_t toBytes(std::int64_t value) {
    return std::clamp<std::int64_t>(value, 0, maxTraceBytesInUse);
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
    const Event& event = loose.event;
    if (event.track >= std::ssize(isAutograds_)) {
        isAutograds_.resize(event.track + 1);
        isAutograds_.back() =
            event.node < 0 || roleOfRange(run_.trace.names[event.name]) == RangeRole::Engine;
    }
    events_->add(loose, isAutograds_[event.track]);
    run_.gpuMeasured = run_.gpuMeasured || loose.event.onGpu() || loose.event.kind == EventKind::Api;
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
    // ROCm numbers a kernel's device among the CPUs too. Where all GPUs are alike, it cannot matter which it
    // is.
    const bool areAlike =
        !gpus_.empty() && std::ranges::count(gpus_, gpus_.front().name, &Gpu::name) == std::ssize(gpus_);
    for (const std::int64_t device : devices)
        if (areAlike && std::ranges::count(gpus_, device, &Gpu::index) == 0)
            gpus_.emplace_back(Gpu(gpus_.front())).index = toCount(device);
    for (Gpu& gpu : gpus_) {
        if (devices.erase(gpu.index) == 0)
            continue;
        run_.environment.try_emplace("gpu", gpu.name);
        run_.trace.gpus.add(std::move(gpu));
    }
}

StreamedRun RunAssembler::finish(std::int64_t clockStartNs, const std::shared_ptr<OpRecords>& ops) {
    const std::int64_t origin = events_->settleTimes();
    std::erase_if(calls_, [&](const Call& call) { return events_->isStray(call.start, call.end); });
    run_.clockStartNs = std::clamp<std::int64_t>(clockStartNs, 0, maxTraceTimeNs) + origin;
    run_.environment["start_ns"] = std::to_string(run_.clockStartNs);
    Table<Collective>& collectives = run_.communication.collectives;
    for (Id id = 1; id <= collectives.size(); ++id)
        collectives[id].start = events_->isStray(collectives[id].start, collectives[id].start)
                                    ? 0
                                    : collectives[id].start - origin;
    finishCalls(origin);
    finishTracks();
    return {std::move(run_), events_->size() + events_->memorySamples(),
            [events = events_, origin, ops](Run& run, Spool<Event>& sink, Spool<MemorySample>& memory) {
                events->pour(run, origin, ops.get(), sink);
                return events->pourMemory(origin, memory);
            },
            ops};
}

} // namespace fusescope::importers
