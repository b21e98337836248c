#pragma once

#include "core/analysis/sums/activity.h"
#include "core/timeline/counter.h"
#include "core/timeline/lane.h"

namespace fusescope::timeline {

/// One titled track of the timeline: lanes of slices, or a counter.
struct Section {
    enum class Kind { Calls, Nodes, Ops, Api, Projection, Stream, Queue, Memory };

    /// A lane with its runs of slices shorter than `grain` merged.
    struct Summary {
        double grain = 0;
        std::vector<Slice> blocks;
    };

    Kind kind = Kind::Calls;
    std::string title;
    std::string place;                           ///< Its thread or GPU, where there are several.
    std::vector<Slice> slices;                   ///< By depth, then time.
    std::vector<std::size_t> laneStarts;         ///< Into `slices`, and then their count.
    std::size_t tooDeep = 0;                     ///< Slices that found no lane.
    std::vector<std::vector<Summary>> summaries; ///< By depth, finest first. Short lanes have none.
    Counter counter;
    const analysis::Activity::Lane* activity = nullptr; ///< In a long run, for the time outside the detail.

    bool isCounter() const { return kind == Kind::Queue || kind == Kind::Memory; }
    int lanes() const { return laneStarts.empty() ? 0 : static_cast<int>(laneStarts.size()) - 1; }
    Lane lane(int depth, const std::vector<std::uint32_t>* chosen = nullptr) const;
    /// Looks the same as the lane when painted at that grain, and is short enough to stay in the cache.
    Lane laneAt(int depth, double grain) const;
    /// Gives each slice the topmost lane that is free when it starts.
    void arrange();
};

} // namespace fusescope::timeline
