#include "ui/graph/graph_view.h"

#include "core/layout/box_painter.h"
#include "ui/graph/item_text.h"
#include "ui/graph/painter_canvas.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QApplication>
#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

#include <cmath>

namespace fusescope::ui {

using layout::ItemId;
using layout::noItem;

GraphView::GraphView(QWidget* parent) : QWidget(parent), colors_(graphPalette()) {
    setAttribute(Qt::WA_OpaquePaintEvent);
    setMouseTracking(true);
    setFocusPolicy(Qt::StrongFocus);
    setProperty("canvas", true); // See outlineTabStops().
    setAccessibleName(tr("Graph"));
    connect(&theme(), &Theme::changed, this, [this] {
        colors_ = graphPalette();
        emit pictureChanged();
        update();
    });
}

void GraphView::setPicture(GraphPicture picture) {
    picture_ = std::move(picture);
    emit pictureChanged();
    update();
}

void GraphView::setHighlight(ItemId selected, std::vector<bool> related) {
    picture_.marks.selected = selected;
    picture_.marks.related = std::move(related);
    setAccessibleDescription(selected > 0 ? describeItem(picture_, selected) : QString());
    emit pictureChanged();
    update();
}

QRectF GraphView::room() const {
    return QRectF(rect()).adjusted(10, 10, -10, -10);
}

QRectF GraphView::rectOf(ItemId item) const {
    return camera_.toWidget(toQt(scene()->rectOf(item)));
}

void GraphView::setCamera(const Camera& camera) {
    camera_ = camera;
    atStart_ = false;
    if (scene())
        camera_.keepInView(toQt(scene()->bounds()), rect());
    emit cameraChanged();
    update();
}

Camera GraphView::readableCamera(ItemId landmark) const {
    const QRectF bounds = toQt(scene()->bounds());
    Camera camera;
    camera.fit(bounds, room());
    if (camera.zoom >= Camera::smallestFirstFit)
        return camera;
    camera.zoom = std::clamp(room().width() / bounds.width(), Camera::readableZoom, 1.0);
    QRectF band(0, 0, bounds.width(), room().height() / camera.zoom);
    if (landmark != noItem && scene()->rectOf(landmark).y > band.height() * 0.7)
        band.moveTop(std::max(
            std::min(scene()->rectOf(landmark).y - band.height() * 0.45, bounds.height() - band.height()),
            0.0));
    // Of something wider than the widget, the boxes in sight are a better guide than the middle.
    QRectF boxes = landmark != noItem ? toQt(scene()->rectOf(landmark)) : QRectF();
    for (const ItemId item : scene()->itemsIn(toScene(band), 12))
        if (const QRectF more = boxes | toQt(scene()->rectOf(item));
            boxes.isNull() || more.width() * camera.zoom < room().width())
            boxes = more;
    const bool wide = bounds.width() * camera.zoom > room().width() + 1 && !boxes.isNull();
    camera.pin({(wide ? boxes : bounds).center().x(), band.top()}, {room().center().x(), 2});
    return camera;
}

void GraphView::showStart() {
    if (scene())
        setCamera(readableCamera(picture_.landmark));
    atStart_ = true;
}

void GraphView::showTop() {
    if (scene())
        setCamera(readableCamera(noItem));
}

void GraphView::fit() {
    if (!scene())
        return;
    Camera fitted;
    fitted.fit(toQt(scene()->bounds()), room());
    setCamera(fitted);
}

void GraphView::moveBy(QPointF pixels, double factor, QPointF about) {
    if (!scene())
        return;
    const double least = std::min({fittingZoom(toQt(scene()->bounds()), room()), camera_.zoom, 0.25});
    Camera moved = camera_;
    moved.zoomAt(about, std::clamp(camera_.zoom * factor, least, Camera::mostZoom));
    moved.offset += pixels;
    setCamera(moved);
}

void GraphView::steer(QPointF pixels, double factor, QPointF about) {
    const double before = camera_.zoom;
    moveBy(pixels, factor, about);
    emit steered(pixels, camera_.zoom / before, about);
}

void GraphView::showItem(ItemId item) {
    const QRectF box = toQt(scene()->rectOf(item));
    Camera next = camera_;
    if (next.zoom < layout::legibleZoom)
        next.zoomAt(next.toWidget(box.center()), Camera::readableZoom);
    else if (room().contains(rectOf(item)))
        return;
    if (!room().intersects(next.toWidget(box)))
        next.pin(box.center(), room().center());
    next.bringIntoView(box.adjusted(-12, -24, 12, 24), room());
    setCamera(next);
}

void GraphView::paintEvent(QPaintEvent* event) {
    QPainter painter(this);
    painter.fillRect(event->rect(), theme().colors().canvas);
    if (!scene()) {
        painter.setPen(theme().colors().muted);
        painter.drawText(room(), Qt::AlignCenter | Qt::TextWordWrap, picture_.error);
        return;
    }
    // Whole pixels keep outlines sharp at 100%.
    const Camera snapped{camera_.zoom,
                         QPointF(std::round(camera_.offset.x()), std::round(camera_.offset.y()))};
    painter.setRenderHint(QPainter::Antialiasing, snapped.zoom >= layout::legibleZoom);
    painter.translate(snapped.offset);
    painter.scale(snapped.zoom, snapped.zoom);
    PainterCanvas canvas(painter);
    layout::draw(*scene(), picture_.marks, colors_, {toScene(snapped.toScene(QRectF(rect()))), snapped.zoom},
                 canvas);
}

void GraphView::resizeEvent(QResizeEvent* event) {
    if (atStart_)
        showStart();
    else if (event->oldSize().isValid())
        moveBy({(event->size().width() - event->oldSize().width()) / 2.0, 0}, 1, {});
}

ItemId GraphView::itemAt(QPointF point) const {
    if (!scene())
        return 0;
    const QPointF at = camera_.toScene(point);
    const ItemId item = scene()->itemAt({at.x(), at.y()});
    if (!scene()->isOpen(item))
        return item;
    return scene()->outline().canClose(item) && at.y() < scene()->rectOf(item).y + layout::headerHeight ? item
                                                                                                        : 0;
}

bool GraphView::isOnChevron(ItemId item, QPointF point) const {
    constexpr double chevronWidth = 26;
    return item > 0 && scene()->outline().canClose(item) &&
           camera_.toScene(point).x() <
               scene()->headerLeft(item, camera_.toScene(QPointF()).x()) + chevronWidth;
}

void GraphView::hover(ItemId item) {
    item = item > 0 ? item : noItem;
    if (std::exchange(picture_.marks.hovered, item) != item)
        update();
}

bool GraphView::event(QEvent* event) {
    if (event->type() == QEvent::ToolTip) {
        const auto* help = static_cast<QHelpEvent*>(event);
        const ItemId item = itemAt(help->pos());
        QToolTip::showText(help->globalPos(),
                           item > 0 ? plainTooltip(describeItem(picture_, item)) : QString(), this);
        return true;
    }
    if (event->type() == QEvent::NativeGesture) {
        const auto* gesture = static_cast<QNativeGestureEvent*>(event);
        if (gesture->gestureType() == Qt::ZoomNativeGesture)
            steer({}, 1 + gesture->value(), gesture->position());
        return true;
    }
    return QWidget::event(event);
}

void GraphView::wheelEvent(QWheelEvent* event) {
    constexpr double zoomPerEighth = 1.0015; // Of a degree: about 20% for each notch.
    const QPointF pixels =
        event->pixelDelta().isNull() ? QPointF(event->angleDelta()) * 0.75 : QPointF(event->pixelDelta());
    if (event->modifiers().testFlag(Qt::ControlModifier))
        steer({}, std::pow(zoomPerEighth, event->angleDelta().y()), event->position());
    else
        steer(event->modifiers().testFlag(Qt::ShiftModifier) ? pixels.transposed() : pixels, 1, {});
    hover(itemAt(event->position()));
}

void GraphView::mousePressEvent(QMouseEvent* event) {
    pressed_ = event->button() != Qt::RightButton;
    dragging_ = false;
    lastMouse_ = event->position();
    if (const ItemId item = itemAt(lastMouse_); !pressed_ && item > 0)
        emit clicked(item);
}

void GraphView::mouseMoveEvent(QMouseEvent* event) {
    const QPointF moved = event->position() - lastMouse_;
    if (pressed_ && (dragging_ || moved.manhattanLength() >= QApplication::startDragDistance())) {
        dragging_ = true;
        lastMouse_ = event->position();
        setCursor(Qt::ClosedHandCursor);
        steer(moved, 1, {});
    } else if (!pressed_) {
        const ItemId item = itemAt(event->position());
        setCursor(isOnChevron(item, event->position()) ? Qt::PointingHandCursor : Qt::ArrowCursor);
        hover(item);
    }
}

void GraphView::mouseReleaseEvent(QMouseEvent* event) {
    unsetCursor();
    if (!std::exchange(pressed_, false) || dragging_ || event->button() != Qt::LeftButton || !scene())
        return;
    const ItemId item = itemAt(event->position());
    if (isOnChevron(item, event->position()))
        emit toggled(item);
    else
        emit clicked(item);
}

void GraphView::mouseDoubleClickEvent(QMouseEvent* event) {
    const ItemId item = itemAt(event->position());
    // The first click of the two has already toggled by the chevron.
    if (event->button() == Qt::LeftButton && item > 0 && scene()->outline().canClose(item) &&
        !isOnChevron(item, event->position()))
        emit toggled(item);
}

void GraphView::leaveEvent(QEvent* /*event*/) {
    hover(noItem);
}

} // namespace fusescope::ui
