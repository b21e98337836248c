#pragma once

#include "core/timeline/track_index.h"

namespace fusescope::timeline {

inline constexpr int gutterWidth = 158;
inline constexpr int rulerHeight = 20;
inline constexpr int laneHeight = 18;
inline constexpr int sectionPadding = 2;

/// Where each section is on screen: the pinned ones under the ruler, then the rest, scrolled.
class TrackLayout {
public:
    struct Row {
        int section = 0;
        int top = 0;
        int height = 0;
        int lanes =
            0; ///< A collapsed section shows its outermost lane only; the calls lay their phases on it.
        bool pinned = false;
        bool collapsed = false;
        bool collapsible = false;

        int laneTop(int depth) const {
            return top + sectionPadding + std::min(depth, lanes - 1) * laneHeight;
        }
    };

    /// Null gives no rows. Sections with nothing in them have none either.
    void reset(const TrackIndex* index);
    /// For another index of the same long run. What is pinned or collapsed stays so.
    void changeDetail(const TrackIndex* index);
    void togglePinned(int section);
    void toggleCollapsed(int section);
    void scrollTo(int offset);

    const std::vector<Row>& rows() const { return rows_; }
    const Row* rowOf(int section) const;
    const Row* rowAt(int y) const;
    int pinnedBottom() const { return pinnedBottom_; }
    /// Of the ruler and all rows.
    int height() const { return height_; }

private:
    void place();

    const TrackIndex* index_ = nullptr;
    std::vector<Row> rows_;
    int offset_ = 0;
    int pinnedBottom_ = rulerHeight;
    int height_ = rulerHeight;
};

} // namespace fusescope::timeline
