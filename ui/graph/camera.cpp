#include "ui/graph/camera.h"

#include <algorithm>

namespace fusescope::ui {
namespace {

/// How far to move the range from `low` to `high` so that it lies between `from` and `to`.
double shiftInto(double low, double high, double from, double to) {
    return low < from ? from - low : high > to ? to - high : 0;
}

} // namespace

double fittingZoom(const QRectF& sceneRect, const QRectF& room) {
    return std::min({std::max(room.width(), 1.0) / sceneRect.width(),
                     std::max(room.height(), 1.0) / sceneRect.height(), 1.0});
}

void Camera::zoomAt(QPointF widgetPoint, double next) {
    const QPointF fixed = toScene(widgetPoint);
    zoom = next;
    pin(fixed, widgetPoint);
}

void Camera::fit(const QRectF& sceneRect, const QRectF& room) {
    zoom = fittingZoom(sceneRect, room);
    pin(sceneRect.center(), room.center());
}

void Camera::bringIntoView(const QRectF& sceneRect, const QRectF& room) {
    const QRectF box = toWidget(sceneRect);
    offset.rx() += box.width() > room.width() ? room.center().x() - box.center().x()
                                              : shiftInto(box.left(), box.right(), room.left(), room.right());
    offset.ry() += box.height() > room.height()
                       ? room.top() - box.top()
                       : shiftInto(box.top(), box.bottom(), room.top(), room.bottom());
}

void Camera::keepInView(const QRectF& sceneRect, const QRectF& room) {
    const QRectF box = toWidget(sceneRect);
    const double across = std::min({box.width(), room.width(), 80.0});
    const double down = std::min({box.height(), room.height(), 80.0});
    offset += QPointF(shiftInto(box.right(), box.left(), room.left() + across, room.right() - across),
                      shiftInto(box.bottom(), box.top(), room.top() + down, room.bottom() - down));
}

} // namespace fusescope::ui
