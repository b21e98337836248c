#pragma once

#include "core/timeline/track_index.h"

#include <functional>

namespace fusescope::timeline {

/// Some of a timeline's events, by lane, so that they too are painted per pixel.
class Marks {
public:
    Marks() = default;
    /// Looks at every slice once.
    Marks(const TrackIndex& index, const std::function<bool(run::EventId)>& isMarked);

    /// Events, not counting their projections.
    std::size_t count() const { return count_; }
    /// Only while count() > 0.
    Lane lane(int section, int depth) const;
    /// The marked event that starts next after `event` or else `time`, or last before it, wrapping around.
    run::EventId next(std::int64_t time, run::EventId event, bool forwards) const;
    bool anyWithin(double from, double to) const;

private:
    template <class Visit>
    void forEachLane(Visit visit) const;

    const TrackIndex* index_ = nullptr;
    std::vector<std::vector<std::vector<std::uint32_t>>> chosen_; ///< By section and depth.
    std::size_t count_ = 0;
};

struct Arrow {
    Place from;
    Place to;
};

/// From node (or op) to launch to GPU work, for the first hundred kernels, copies and memsets accepted.
std::vector<Arrow> arrowsTo(const TrackIndex& index, const run::Trace& trace,
                            const std::function<bool(run::EventId work)>& accept);

} // namespace fusescope::timeline
