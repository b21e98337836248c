#pragma once

#include "ui/model/latest_job.h"
#include "ui/timeline/queries.h"
#include "ui/timeline/track_painter.h"

#include <QAbstractScrollArea>

namespace fusescope::ui::tracks {

using namespace timeline;

/// A trace this small is indexed, searched and tabulated between two frames.
inline bool isSmall(const Document& document) {
    return document.trace().events.size() < 100'000;
}

/// The ruler and the tracks. Rectangles are in viewport()'s coordinates.
class TrackView : public QAbstractScrollArea {
    Q_OBJECT

public:
    explicit TrackView(Selection& selection, QWidget* parent = nullptr);

    const Scene& scene() const { return scene_; }
    bool isBusy() const {
        return indexing_.isBusy() || relating_.isBusy() || searching_.isBusy() || finding_.isBusy();
    }
    /// The part of the event that is on screen; null if there is none.
    QRect rectOf(run::EventId event) const;

    /// Pans, zooms and scrolls no more than it takes to see the event well.
    void reveal(run::EventId event);
    void showTime(double from, double span);
    void fitAll();
    /// The measured range, else the event, else the node's nearest event, else the call.
    void fitSelection();
    /// Lights up the events whose names contain the text, in any case, and dims the others.
    void search(const QString& text);
    /// The same for a part's events, until the next search.
    void highlight(const PartOfTime& part);
    /// That of the selected step, or else of a usual one. Nothing for a run that was not timed on a GPU.
    std::optional<PathOfStep> pathInView() const;
    void showCriticalPath(bool isShown);
    /// Empty unless a critical path is shown.
    const QString& pathSummary() const { return pathSummary_; }
    void selectNextMatch(bool forwards);

signals:
    void viewChanged();
    void matchesChanged();

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void scrollContentsBy(int dx, int dy) override;

    // These are in track_input.cpp.
    bool viewportEvent(QEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    enum class Drag { None, Undecided, Measure, Pan };

    void openDocument();
    void follow(Selection::Changes what);
    void markMatches();
    void markRelated(bool bringIntoView);
    run::EventId nearestRelated() const;
    void fit(std::int64_t start, std::int64_t end);
    void changeView();
    void changeLayout();

    // These are in track_detail.cpp.
    void loadDetail();
    void changeDetail(std::shared_ptr<const TrackIndex> index);
    void goToUnread(run::EventId id);

    std::optional<Place> placeAt(QPoint point) const;
    QString tooltipAt(QPoint point) const;
    void click(QPoint point);
    void selectPlace(const Place& place);
    void selectNeighbour(int along, int down);

    Selection& selection_;
    Scene scene_;
    TrackPainter painter_;
    LatestJob indexing_;
    LatestJob relating_;
    LatestJob searching_;
    LatestJob finding_;
    std::vector<run::Stretch> pages_; ///< Of a long run.
    Detail loading_;
    run::EventId toReveal_ = 0; ///< Once its detail has been read.
    std::optional<PartOfTime> part_;
    std::optional<PathOfStep> path_;
    QString pathSummary_;
    QString query_;
    bool clicking_ = false; ///< What is clicked is in sight, so the view stays still.
    Drag drag_ = Drag::None;
    QPoint pressedAt_;
    double pressedTime_ = 0;
    int pointerX_ = -1;
};

} // namespace fusescope::ui::tracks
