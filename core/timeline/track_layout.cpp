#include "core/timeline/track_layout.h"

namespace fusescope::timeline {

void TrackLayout::reset(const TrackIndex* index) {
    index_ = index;
    rows_.clear();
    for (int position = 0; index && position < static_cast<int>(index->sections().size()); ++position) {
        const Section& section = index->sections()[position];
        if (section.lanes() > 0 || !section.counter.empty() || section.activity != nullptr)
            rows_.push_back({.section = position,
                             .collapsed = section.kind == Section::Kind::Calls && section.lanes() > 1,
                             .collapsible = section.isCounter() || section.lanes() > 1});
    }
    place();
}

void TrackLayout::changeDetail(const TrackIndex* index) {
    const std::vector<Row> before = rows_;
    reset(index);
    for (const Row& old : before) {
        if (old.pinned)
            togglePinned(old.section);
        if (const Row* row = rowOf(old.section);
            row != nullptr && old.collapsible && row->collapsed != old.collapsed)
            toggleCollapsed(old.section);
    }
}

void TrackLayout::togglePinned(int section) {
    for (Row& row : rows_)
        row.pinned = row.pinned != (row.section == section);
    std::sort(rows_.begin(), rows_.end(), [](const Row& a, const Row& b) {
        return std::pair(!a.pinned, a.section) < std::pair(!b.pinned, b.section);
    });
    place();
}

void TrackLayout::toggleCollapsed(int section) {
    for (Row& row : rows_)
        row.collapsed = row.collapsed != (row.section == section && row.collapsible);
    place();
}

void TrackLayout::scrollTo(int offset) {
    offset_ = offset;
    place();
}

const TrackLayout::Row* TrackLayout::rowOf(int section) const {
    const auto row =
        std::find_if(rows_.begin(), rows_.end(), [&](const Row& r) { return r.section == section; });
    return row == rows_.end() ? nullptr : &*row;
}

const TrackLayout::Row* TrackLayout::rowAt(int y) const {
    for (const Row& row : rows_)
        if (y >= row.top && y < row.top + row.height && (row.pinned || y >= pinnedBottom_))
            return &row;
    return nullptr;
}

void TrackLayout::place() {
    height_ = pinnedBottom_ = rulerHeight;
    for (Row& row : rows_) {
        const Section& section = index_->sections()[row.section];
        row.lanes = row.collapsed ? 1 : section.isCounter() ? 2 : std::max(section.lanes(), 1);
        row.height = row.lanes * laneHeight + 2 * sectionPadding;
        row.top = height_ - (row.pinned ? 0 : offset_);
        height_ += row.height;
        pinnedBottom_ = row.pinned ? height_ : pinnedBottom_;
    }
}

} // namespace fusescope::timeline
