#pragma once

#include "core/timeline/marks.h"
#include "core/timeline/time_axis.h"
#include "core/timeline/track_layout.h"
#include "ui/model/selection.h"

#include <QColor>
#include <QHash>
#include <QStaticText>

class QPainter;

namespace fusescope::ui::tracks {

using namespace timeline;

/// Everything that a frame shows.
struct Scene {
    DocumentPtr document;
    std::shared_ptr<const TrackIndex> index; ///< Null until it is built.
    bool isTooWide = false;                  ///< The view has too many events to read.
    TimeAxis axis;
    TrackLayout layout;
    Marks related; ///< The selected node's events.
    Marks matches;
    std::optional<std::int64_t> allMatches; ///< In a long run, where `matches` has only those of the detail.
    bool searching = false;
    std::vector<Arrow> arrows;
    std::optional<Place> selected;
    std::optional<TimeRange> range;
    int hoveredHeader = -1; ///< A section.

    /// At least a pixel wide, and cut off a little outside the view.
    QRect rectOf(std::int64_t start, std::int64_t end, int top) const;
    QRect rectOf(const Place& place) const;
    static QRect pinRect(const TrackLayout::Row& row);
};

/// The theme's font, this many points larger, without the ligatures that would redraw "128x64" and "->".
QFont nameFont(double larger);
/// The colour of a style's narrow slices.
QColor barColor(Style style);

/// Paints the slices, counters, headers and arrows of a scene.
class TrackPainter {
public:
    void paint(QPainter& painter, const Scene& scene, QSize size);
    /// After a change of document.
    void forgetLabels() { labels_.clear(); }

private:
    struct Look {
        QColor fill;
        QColor bar;
        QColor text;
    };
    enum class Tone { Plain, Dimmed, Lit };

    void chooseLooks();
    void paintRow(QPainter& painter, const Scene& scene, const TrackLayout::Row& row);
    void paintActivity(QPainter& painter, const Scene& scene, const TrackLayout::Row& row);
    void paintLane(QPainter& painter, const Scene& scene, const Lane& lane, int top, Tone tone);
    void paintInstant(QPainter& painter, const Scene& scene, const Lane& lane, const Slice& slice,
                      const QRect& box, Tone tone);
    void paintSlice(QPainter& painter, const Scene& scene, const Slice& slice, const QRect& box, Tone tone);
    const QStaticText& label(const QPainter& painter, const Scene& scene, const Slice& slice, int room);

    std::array<std::array<Look, static_cast<std::size_t>(Style::Count)>, 3> looks_; ///< By tone and style.
    QHash<quint64, QStaticText> labels_;
};

} // namespace fusescope::ui::tracks
