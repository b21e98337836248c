// TrackView's mouse, wheel and keyboard.

#include "ui/timeline/track_view.h"

#include "ui/model/plain_text.h"
#include "ui/timeline/event_text.h"
#include "ui/timeline/track_chrome.h"

#include <QApplication>
#include <QHelpEvent>
#include <QMenu>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QToolTip>

namespace fusescope::ui::tracks {
namespace {

constexpr double zoomStep = 1.4;

QString meaningOf(Section::Kind kind) {
    switch (kind) {
    case Section::Kind::Calls:
        return "Each call, with the executor's passes and kernel compilation. Grey strips are Fusescope's "
               "own recording.";
    case Section::Kind::Nodes:
        return "The graph's nodes, in the host's time.";
    case Section::Kind::Ops:
        return "Each is drawn under the one that it ran inside.";
    case Section::Kind::Api:
        return "Calls to the CUDA runtime and driver.";
    case Section::Kind::Projection:
        return "Each is drawn from its first GPU work to its last, in the GPU's time.";
    case Section::Kind::Stream:
        return "Kernels, copies and memsets, timed on the GPU.";
    case Section::Kind::Queue:
        return "GPU work that has been launched and has not started. At zero the GPU waits for the host.";
    case Section::Kind::Memory:
        break;
    }
    return "Memory in use, as far as it was recorded.";
}

/// The slice at that time, or the nearest within `reach`.
std::optional<std::size_t> sliceNear(const Lane& lane, double time, double reach) {
    const std::size_t after = lane.firstReaching(time);
    const double ahead = after < lane.size() ? static_cast<double>(lane[after].start) - time : reach;
    const double behind = after > 0 ? time - static_cast<double>(lane[after - 1].end) : reach;
    if (std::min(ahead, behind) >= reach)
        return std::nullopt;
    return ahead <= behind ? after : after - 1;
}

} // namespace

std::optional<Place> TrackView::placeAt(QPoint point) const {
    const TrackLayout::Row* row = scene_.layout.rowAt(point.y());
    if (!row || point.x() < gutterWidth || scene_.index->sections()[row->section].isCounter() ||
        (scene_.isTooWide && scene_.index->sections()[row->section].kind != Section::Kind::Calls))
        return std::nullopt;
    const Section& section = scene_.index->sections()[row->section];
    const double time = scene_.axis.timeAt(point.x() + 0.5);
    int depth = std::clamp((point.y() - row->laneTop(0)) / laneHeight, 0, row->lanes - 1);
    if (row->collapsed && section.kind == Section::Kind::Calls)
        while (depth + 1 < section.lanes() && sliceNear(section.lane(depth + 1), time, 1))
            ++depth;
    const auto found = sliceNear(section.lane(depth), time, 3 * scene_.axis.nsPerPixel());
    return found ? std::optional(Place{row->section, depth, *found}) : std::nullopt;
}

QString TrackView::tooltipAt(QPoint point) const {
    constexpr int longest = 160;
    const TrackLayout::Row* row = scene_.layout.rowAt(point.y());
    if (!row)
        return {};
    const Section& section = scene_.index->sections()[row->section];
    const QString title = qs(section.title + (section.place.empty() ? "" : ", " + section.place));
    if (point.x() < gutterWidth)
        return plainTooltip(title + "\n" + meaningOf(section.kind));
    if (section.isCounter())
        return plainTooltip(title + ": " +
                            counterText(section, section.counter.valueAt(scene_.axis.timeAt(point.x()))));
    const auto place = placeAt(point);
    if (!place)
        return {};
    const Document& document = *scene_.document;
    const Slice& slice = scene_.index->at(*place);
    if (slice.style == Style::Call)
        return factsAsHtml(QString("Call %1").arg(slice.id), describeCall(document, slice.id), longest);
    std::vector<Fact> facts = describeEvent(document, slice.id);
    if (section.kind == Section::Kind::Projection)
        facts.insert(facts.begin(), {"On the GPU", qs(exactDuration(slice.end - slice.start))});
    return factsAsHtml(eventLabel(document, document.trace().events[slice.id]), facts, longest);
}

bool TrackView::viewportEvent(QEvent* event) {
    if (event->type() == QEvent::ToolTip) {
        const auto* help = static_cast<QHelpEvent*>(event);
        QToolTip::showText(help->globalPos(), tooltipAt(help->pos()), viewport(),
                           QRect(help->pos() - QPoint(4, 4), QSize(9, 9)));
        return true;
    }
    if (event->type() == QEvent::Leave) {
        scene_.hoveredHeader = pointerX_ = -1;
        viewport()->update();
    }
    return QAbstractScrollArea::viewportEvent(event);
}

void TrackView::mousePressEvent(QMouseEvent* event) {
    if (scene_.layout.rows().empty() || event->button() == Qt::RightButton)
        return;
    pressedAt_ = event->pos();
    pressedTime_ = scene_.axis.timeAt(pressedAt_.x());
    const bool pans = event->button() == Qt::MiddleButton || event->modifiers().testFlag(Qt::ShiftModifier);
    drag_ = pans ? Drag::Pan : Drag::Undecided;
}

void TrackView::mouseMoveEvent(QMouseEvent* event) {
    const QPoint point = event->pos();
    pointerX_ = point.x();
    if (drag_ == Drag::Undecided && pressedAt_.x() >= gutterWidth &&
        std::abs(point.x() - pressedAt_.x()) >= QApplication::startDragDistance() / 2)
        drag_ = Drag::Measure;
    if (drag_ == Drag::Measure) {
        const std::int64_t anchor = std::llround(pressedTime_);
        const std::int64_t here = std::llround(scene_.axis.timeAt(std::max(point.x(), gutterWidth)));
        if (anchor != here)
            selection_.selectRange(TimeRange{std::min(anchor, here), std::max(anchor, here)});
    } else if (drag_ == Drag::Pan) {
        scene_.axis.pan(pressedAt_.x() - point.x());
        verticalScrollBar()->setValue(verticalScrollBar()->value() + pressedAt_.y() - point.y());
        pressedAt_ = point;
        changeView();
    }
    const TrackLayout::Row* row = point.x() < gutterWidth ? scene_.layout.rowAt(point.y()) : nullptr;
    if (const int header = row ? row->section : -1; std::exchange(scene_.hoveredHeader, header) != header)
        viewport()->update();
}

void TrackView::mouseReleaseEvent(QMouseEvent*) {
    if (std::exchange(drag_, Drag::None) == Drag::Undecided)
        click(pressedAt_);
}

void TrackView::mouseDoubleClickEvent(QMouseEvent* event) {
    const auto place = placeAt(event->pos());
    if (!place && scene_.isTooWide && event->pos().x() >= gutterWidth) {
        scene_.axis.zoom(10, event->pos().x());
        return changeView();
    }
    if (!place)
        return mousePressEvent(event);
    click(event->pos());
    fit(scene_.index->at(*place).start, scene_.index->at(*place).end);
}

void TrackView::click(QPoint point) {
    const QScopedValueRollback stayStill(clicking_, true);
    if (point.x() >= gutterWidth) {
        selection_.selectRange(std::nullopt);
        if (const auto place = placeAt(point))
            selectPlace(*place);
        else
            selection_.selectNode(0);
    } else if (const TrackLayout::Row* row = scene_.layout.rowAt(point.y())) {
        if (point.x() >= Scene::pinRect(*row).left())
            scene_.layout.togglePinned(row->section);
        else
            scene_.layout.toggleCollapsed(row->section);
        changeLayout();
    }
}

void TrackView::selectPlace(const Place& place) {
    const Slice& slice = scene_.index->at(place);
    if (slice.style != Style::Call)
        return selection_.selectEvent(slice.id);
    selection_.selectNode(0);
    selection_.selectCall(slice.id);
}

/// Sideways within a lane, or up and down to the nearest slice of the next lane that has one in view.
void TrackView::selectNeighbour(int along, int down) {
    std::vector<Place> lanes;
    for (const TrackLayout::Row& row : scene_.layout.rows()) {
        const Section& section = scene_.index->sections()[row.section];
        if (!section.isCounter() && section.kind != Section::Kind::Projection)
            for (int depth = section.kind == Section::Kind::Calls ? 1 : 0; depth < row.lanes; ++depth)
                lanes.push_back({row.section, depth});
    }
    const auto laneOf = [&](const Place& place) {
        return scene_.index->sections()[place.section].lane(place.depth);
    };
    double time = scene_.axis.from();
    std::ptrdiff_t position = -1;
    if (scene_.selected) {
        Place next = *scene_.selected;
        next.index += static_cast<std::size_t>(along);
        if (along != 0)
            return next.index < laneOf(next).size() ? selectPlace(next) : void();
        time = static_cast<double>(scene_.index->at(next).start) + 0.5;
        position =
            std::find_if(lanes.begin(), lanes.end(),
                         [&](const Place& p) { return p.section == next.section && p.depth == next.depth; }) -
            lanes.begin();
    }
    const int step = scene_.selected ? down : 1;
    for (position += step; position >= 0 && position < std::ssize(lanes); position += step) {
        Place next = lanes[position];
        const Lane lane = laneOf(next);
        next.index = std::min(lane.firstReaching(time), lane.size() - 1);
        if (lane.size() > 0 && scene_.axis.shows(lane[next.index].start, lane[next.index].end))
            return selectPlace(next);
    }
}

void TrackView::wheelEvent(QWheelEvent* event) {
    const QPointF turn = QPointF(event->angleDelta()) / QWheelEvent::DefaultDeltasPerStep;
    if (event->position().x() < gutterWidth)
        return QAbstractScrollArea::wheelEvent(event);
    if (event->modifiers().testFlag(Qt::ShiftModifier) || std::abs(turn.x()) > std::abs(turn.y()))
        scene_.axis.pan(-(turn.x() + turn.y()) * scene_.axis.width() / 10);
    else
        scene_.axis.zoom(std::pow(zoomStep, turn.y()), event->position().x());
    changeView();
}

void TrackView::keyPressEvent(QKeyEvent* event) {
    const int key = event->key();
    const double haste = event->modifiers().testFlag(Qt::ShiftModifier) ? 4 : 1;
    TimeAxis& axis = scene_.axis;
    if (!scene_.index || event->modifiers() & (Qt::ControlModifier | Qt::AltModifier))
        return event->ignore();
    if (key == Qt::Key_W || key == Qt::Key_S)
        axis.zoom(std::pow(zoomStep, key == Qt::Key_W ? haste : -haste),
                  pointerX_ >= gutterWidth ? pointerX_ : gutterWidth + axis.width() / 2);
    else if (key == Qt::Key_A || key == Qt::Key_D)
        axis.pan((key == Qt::Key_D ? haste : -haste) * axis.width() / 10);
    else if (key == Qt::Key_Left || key == Qt::Key_Right)
        selectNeighbour(key == Qt::Key_Right ? 1 : -1, 0);
    else if (key == Qt::Key_Up || key == Qt::Key_Down)
        selectNeighbour(0, key == Qt::Key_Down ? 1 : -1);
    else
        return QAbstractScrollArea::keyPressEvent(event);
    changeView();
}

void TrackView::contextMenuEvent(QContextMenuEvent* event) {
    const bool byKey = event->reason() == QContextMenuEvent::Keyboard && scene_.selected;
    const TrackLayout::Row* row =
        byKey ? scene_.layout.rowOf(scene_.selected->section) : scene_.layout.rowAt(event->pos().y());
    if (!row)
        return;
    auto* menu = new QMenu(this);
    menu->setAttribute(Qt::WA_DeleteOnClose);
    const auto add = [&](const char* text, void (TrackLayout::*toggle)(int)) {
        menu->addAction(text, this, [this, toggle, section = row->section] {
            (scene_.layout.*toggle)(section);
            changeLayout();
        });
    };
    add(row->pinned ? "Unpin Track" : "Pin Track to the Top", &TrackLayout::togglePinned);
    if (row->collapsible)
        add(row->collapsed ? "Expand Track" : "Collapse Track", &TrackLayout::toggleCollapsed);
    menu->popup(event->globalPos());
}

} // namespace fusescope::ui::tracks
