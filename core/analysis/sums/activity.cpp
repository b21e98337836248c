#include "core/analysis/sums/activity.h"

#include <cmath>
#include <numeric>

namespace fusescope::analysis {
namespace {

constexpr int kindsInTrack = static_cast<int>(run::EventKind::Range) + 1;

} // namespace

float Activity::Lane::shareBetween(double first, double last) const {
    const auto binAt = [](double place) { return static_cast<int>(std::clamp(place, 0.0, double{bins})); };
    const int from = binAt(std::floor(first));
    const int to = binAt(std::ceil(last));
    return from >= to ? 0
                      : static_cast<float>(std::accumulate(busy.begin() + from, busy.begin() + to, 0)) /
                            static_cast<float>(255 * (to - from));
}

ActivityMeter::ActivityMeter(const run::Trace& trace) : trace_(trace) {
    if (!trace.isLong())
        return;
    run::Stretch whole;
    for (const std::vector<run::Stretch>& pages : {trace.events.stretches(), trace.memory.stretches()})
        for (const run::Stretch& page : pages)
            run::Event{page.start, page.end}.widen(whole);
    activity_.start = whole.start;
    activity_.binNs = (whole.end - whole.start) / std::int64_t{Activity::bins} + 1;
    lanes_.resize(static_cast<std::size_t>(trace.tracks.size() + 1) * kindsInTrack);
}

void ActivityMeter::add(const run::Event& event) {
    if (lanes_.empty())
        return;
    Lane& lane = lanes_[event.track * kindsInTrack +
                        static_cast<int>(event.onGpu() ? run::EventKind::Kernel : event.kind)];
    lane.busyNs.resize(Activity::bins, -1);
    lane.starts.resize(Activity::bins);
    const std::int64_t binNs = activity_.binNs;
    const std::int64_t start = event.start - activity_.start;
    const std::int64_t end = event.end - activity_.start;
    ++lane.starts[start / binNs];
    std::int64_t from = std::max(start, lane.busyUntil);
    lane.busyUntil = std::max(lane.busyUntil, end);
    for (std::int64_t bin = from / binNs; from <= end; from = ++bin * binNs)
        lane.busyNs[bin] =
            std::max<std::int64_t>(lane.busyNs[bin], 0) + std::min(end, (bin + 1) * binNs) - from;
}

void ActivityMeter::measureMemory() {
    struct Bin {
        std::int64_t most = INT64_MIN;
        run::MemorySample last{INT64_MIN};
    };
    std::map<std::int64_t, std::vector<Bin>> devices;
    for (const run::MemorySample& sample : trace_.memory) {
        Bin& bin = devices.try_emplace(sample.device, Activity::bins)
                       .first->second[(sample.time - activity_.start) / activity_.binNs];
        bin.most = std::max(bin.most, sample.bytes);
        bin.last = sample.time >= bin.last.time ? sample : bin.last;
    }
    for (const auto& [device, bins] : devices)
        for (std::int64_t carried = 0; const Bin& bin : bins) {
            activity_.memory[device].push_back(std::max(bin.most, carried));
            carried = bin.last.time != INT64_MIN ? bin.last.bytes : carried;
        }
}

Activity ActivityMeter::finish() {
    for (int at = 0; at < std::ssize(lanes_); ++at) {
        if (lanes_[at].busyNs.empty())
            continue;
        Activity::Lane& lane =
            activity_.lanes.emplace_back(Activity::Lane{at / kindsInTrack,
                                                        static_cast<run::EventKind>(at % kindsInTrack),
                                                        {},
                                                        std::move(lanes_[at].starts)});
        for (const std::int64_t time : lanes_[at].busyNs)
            lane.busy.push_back(time < 0 ? 0 : static_cast<std::uint8_t>(1 + 254 * time / activity_.binNs));
    }
    if (!lanes_.empty())
        measureMemory();
    return std::move(activity_);
}

} // namespace fusescope::analysis
