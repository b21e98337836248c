#pragma once

#include "core/timeline/section.h"

#include <optional>

namespace fusescope::timeline {

/// Where a slice is.
struct Place {
    int section = 0;
    int depth = 0;
    std::size_t index = 0;
};

/// A trace arranged for painting, at 24 bytes an event. The trace must outlive it.
class TrackIndex {
public:
    static constexpr int activityBins = 2048;

    explicit TrackIndex(const run::Trace& trace);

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
    void planSections();
    void planThread(run::TrackId track, const std::string& place);
    void planGpu(std::int64_t device, const std::string& place);
    int add(Section::Kind kind, std::string title, std::string place);
    void fillSections();
    void measureActivity();

    const run::Trace& trace_;
    std::vector<Section> sections_;
    std::vector<std::size_t> eventCounts_; ///< By slot: a track and a group of event kinds.
    std::vector<int> sectionOfSlot_;
    std::int64_t start_ = 0;
    std::int64_t end_ = 0;
    std::vector<float> gpuActivity_;
    std::vector<float> hostActivity_;
};

} // namespace fusescope::timeline
