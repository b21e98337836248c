#pragma once

#include <QRectF>

namespace fusescope::ui {

/// Maps a scene into a widget: a point is drawn at `point * zoom + offset`.
struct Camera {
    static constexpr double mostZoom = 3;
    /// A graph is first shown whole if it fits at this zoom, and otherwise in part, at least at the next.
    static constexpr double smallestFirstFit = 0.7;
    static constexpr double readableZoom = 0.8;

    double zoom = 1;
    QPointF offset;

    QPointF toWidget(QPointF point) const { return point * zoom + offset; }
    QRectF toWidget(const QRectF& rect) const { return {toWidget(rect.topLeft()), rect.size() * zoom}; }
    QPointF toScene(QPointF point) const { return (point - offset) / zoom; }
    QRectF toScene(const QRectF& rect) const { return {toScene(rect.topLeft()), rect.size() / zoom}; }

    /// Draws a point of the scene at a point of the widget.
    void pin(QPointF scenePoint, QPointF widgetPoint) { offset = widgetPoint - scenePoint * zoom; }
    void zoomAt(QPointF widgetPoint, double next);
    void fit(const QRectF& sceneRect, const QRectF& room);
    /// Moves no further than it must. Of something too large, shows the top and the middle.
    void bringIntoView(const QRectF& sceneRect, const QRectF& room);
    /// Moves back until some of the scene is in view.
    void keepInView(const QRectF& sceneRect, const QRectF& room);
};

/// The zoom at which all of it fits, but at most 100%.
double fittingZoom(const QRectF& sceneRect, const QRectF& room);

} // namespace fusescope::ui
