#include "ui/graph/painter_canvas.h"

#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QFontMetricsF>
#include <QPainter>

#include <array>

namespace fusescope::ui {
namespace {

using layout::Font;
using layout::Shape;

layout::Color packed(const QColor& color) {
    return color.rgb() & 0xffffff;
}

layout::Look lookOf(Role role) {
    const RoleColors colors = theme().colors(role);
    return {packed(colors.fill), packed(colors.stroke), packed(colors.text)};
}

/// Unhinted, so that text keeps its width at every zoom.
const QFont& fontFor(Font wanted) {
    static const std::array<QFont, 4> fonts = [] {
        std::array<QFont, 4> made;
        for (const Font each : {Font::Title, Font::Strong, Font::Detail, Font::Code}) {
            QFont& font = made.at(static_cast<std::size_t>(each));
            font = each == Font::Code ? Theme::codeFont() : Theme::font();
            font.setPixelSize(static_cast<int>(layout::fontSize(each)));
            font.setWeight(each == Font::Strong ? QFont::DemiBold : QFont::Normal);
            font.setHintingPreference(QFont::PreferNoHinting);
            font.setStyleStrategy(
                static_cast<QFont::StyleStrategy>(font.styleStrategy() | QFont::NoSubpixelAntialias));
        }
        return made;
    }();
    return fonts.at(static_cast<std::size_t>(wanted));
}

QPainterPath triangle(Shape shape, const QRectF& box) {
    QPainterPath path(box.topLeft());
    path.lineTo(shape == Shape::PointsDown ? box.topRight() : box.bottomLeft());
    path.lineTo(shape == Shape::PointsDown ? QPointF(box.center().x(), box.bottom())
                                           : QPointF(box.right(), box.center().y()));
    path.closeSubpath();
    return path;
}

Role roleOf(Shape shape) {
    switch (shape) {
    case Shape::Guard:
        return Role::Guard;
    case Shape::Fallback:
        return Role::Fallback;
    case Shape::Group:
        return Role::Group;
    case Shape::Break:
        return Role::Break;
    case Shape::Pill:
        return Role::Profile;
    default:
        return Role::Op;
    }
}

} // namespace

layout::Palette graphPalette() {
    const Colors& colors = theme().colors();
    layout::Palette palette{packed(colors.canvas),
                            packed(colors.base),
                            packed(colors.raised),
                            packed(colors.border),
                            packed(colors.edge),
                            packed(colors.text),
                            packed(colors.muted),
                            packed(colors.accent),
                            packed(colors.related),
                            packed(colors.added),
                            packed(colors.removed),
                            packed(colors.changed),
                            lookOf(Role::Op),
                            lookOf(Role::Guard),
                            lookOf(Role::Fallback),
                            lookOf(Role::Group),
                            lookOf(Role::Profile),
                            lookOf(Role::Break),
                            {}};
    constexpr int heatSteps = 64;
    for (int step = 0; step <= heatSteps; ++step)
        palette.heat.push_back(packed(theme().heat(static_cast<double>(step) / heatSteps)));
    return palette;
}

void PainterCanvas::use(const layout::Stroke& stroke) {
    if (stroke.color == layout::noColor) {
        painter_.setPen(Qt::NoPen);
        return;
    }
    QPen pen(QColor(stroke.color), stroke.width, Qt::SolidLine, Qt::FlatCap, Qt::RoundJoin);
    if (stroke.dashed)
        pen.setDashPattern({4, 3});
    painter_.setPen(pen);
}

void PainterCanvas::shape(Shape shape, const layout::Rect& rect, layout::Color fill,
                          const layout::Stroke& stroke) {
    const QRectF box = toQt(rect);
    if (shape == Shape::Block && stroke.color == layout::noColor) {
        painter_.fillRect(box, QColor(fill));
        return;
    }
    use(stroke);
    painter_.setBrush(fill == layout::noColor ? QBrush() : QBrush(QColor(fill)));
    if (shape == Shape::Block)
        painter_.drawRect(box);
    else if (shape == Shape::PointsDown || shape == Shape::PointsRight)
        painter_.drawPath(triangle(shape, box));
    else
        painter_.drawPath(Theme::shape(roleOf(shape), box.adjusted(0.5, 0.5, -0.5, -0.5)));
}

void PainterCanvas::line(std::span<const layout::Point> points, const layout::Stroke& stroke) {
    QPainterPath path(toQt(points.front()));
    for (const layout::Point& to : points.subspan(1)) {
        const QPointF from = path.currentPosition();
        const double middle = (from.y() + to.y) / 2;
        if (from.x() == to.x || from.y() == to.y || stroke.width == 0)
            path.lineTo(toQt(to));
        else
            path.cubicTo({from.x(), middle}, {to.x, middle}, toQt(to));
    }
    use(stroke);
    painter_.strokePath(path, painter_.pen());
}

void PainterCanvas::text(layout::Point start, std::string_view text, const layout::TextStyle& style) {
    constexpr double baselineDrop = 0.36; // Half the height of a capital, in ems.
    const QPointF baseline(0, layout::fontSize(style.font) * baselineDrop);
    painter_.setFont(fontFor(style.font));
    painter_.setPen(QColor(style.color));
    if (style.scale == 1) {
        painter_.drawText(toQt(start) + baseline, qs(text));
        return;
    }
    painter_.save();
    painter_.translate(toQt(start));
    painter_.scale(style.scale, style.scale);
    painter_.drawText(baseline, qs(text));
    painter_.restore();
}

double PainterCanvas::measure(std::string_view text, Font font) {
    return QFontMetricsF(fontFor(font)).horizontalAdvance(qs(text));
}

} // namespace fusescope::ui
