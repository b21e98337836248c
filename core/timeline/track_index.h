#pragma once

#include "core/run/run.h"
#include "core/timeline/section.h"

#include <optional>

namespace fusescope::timeline {

/// Where a slice is.
struct Place {
    int section = 0;
    int depth = 0;
    std::size_t index = 0;
};

/// The time whose events an index has.
struct Detail {
    std::int64_t from = INT64_MIN;
    std::int64_t to = INT64_MAX;
    bool reaches(std::int64_t start, std::int64_t end) const { return start <= to && end >= from; }
};
inline constexpr Detail noDetail{INT64_MAX, INT64_MIN};

/// That range, widened until it has about `usualEvents`. Nothing if it has more than `mostEvents` as it is.
/// `pages` are a table's stretches.
std::optional<Detail> detailAround(const std::vector<run::Stretch>& pages, Detail wanted, double usualEvents,
                                   double mostEvents);

/// A trace arranged for painting, at 24 bytes an event. Of a long run it has the events of one range of time,
/// and for the rest how busy each track is. The trace must outlive it.
class TrackIndex {
public:
    static constexpr int activityBins = 2048;

    /// With every event.
    explicit TrackIndex(const run::Trace& trace) : TrackIndex(trace, nullptr, {}) {}
    /// `detail` counts only in a long run.
    explicit TrackIndex(const run::Run& run, Detail detail = noDetail);

    /// Null unless the run is long.
    const analysis::Activity* activity() const { return activity_; }
    const Detail& detail() const { return detail_; }

    const std::vector<Section>& sections() const { return sections_; }
    const Slice& at(const Place& place) const {
        return sections_[place.section].lane(place.depth)[place.index];
    }
    std::optional<Place> find(run::EventId event) const;

    std::int64_t start() const { return start_; }
    std::int64_t end() const { return end_; }
    /// For each bin from start to end, the share of its time in which the GPU was busy, or the host.
    const std::vector<float>& gpuActivity() const { return gpuActivity_; }
    const std::vector<float>& hostActivity() const { return hostActivity_; }

private:
    TrackIndex(const run::Trace& trace, const analysis::Activity* activity, Detail detail);
    template <class Visit>
    void forEachEvent(Visit visit) const;
    Counter memoryOf(int device) const;
    void planSections();
    void planThread(run::TrackId track, const std::string& place);
    void planGpu(std::int64_t device, const std::string& place);
    int add(Section::Kind kind, std::string title, std::string place);
    void fillSections();
    void measureActivity();

    const run::Trace& trace_;
    const analysis::Activity* activity_;
    Detail detail_;
    bool isGpuTimed_ = false;
    std::vector<Section> sections_;
    std::vector<std::size_t> eventCounts_; ///< By slot: a track and a group of event kinds.
    std::vector<int> sectionOfSlot_;
    std::int64_t start_ = 0;
    std::int64_t end_ = 0;
    std::vector<float> gpuActivity_;
    std::vector<float> hostActivity_;
};

} // namespace fusescope::timeline
