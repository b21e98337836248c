#pragma once

#include "core/layout/canvas.h"

#include <QRectF>

class QPainter;

namespace fusescope::ui {

inline QRectF toQt(const layout::Rect& rect) {
    return {rect.x, rect.y, rect.width, rect.height};
}
inline QPointF toQt(layout::Point point) {
    return {point.x, point.y};
}
inline layout::Rect toScene(const QRectF& rect) {
    return {rect.x(), rect.y(), rect.width(), rect.height()};
}

/// The theme's colours, as they are now.
layout::Palette graphPalette();

/// Draws with a QPainter whose transform already maps the scene's coordinates.
class PainterCanvas : public layout::Canvas {
public:
    explicit PainterCanvas(QPainter& painter) : painter_(painter) {}

    void shape(layout::Shape shape, const layout::Rect& rect, layout::Color fill,
               const layout::Stroke& stroke) override;
    void line(std::span<const layout::Point> points, const layout::Stroke& stroke) override;
    void text(layout::Point start, std::string_view text, const layout::TextStyle& style) override;
    double measure(std::string_view text, layout::Font font) override;

private:
    void use(const layout::Stroke& stroke);

    QPainter& painter_;
};

} // namespace fusescope::ui
