#include "ui/panels/roofline_plot.h"

#include "core/support/text.h"
#include "ui/model/costs.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QMouseEvent>
#include <QPainter>
#include <algorithm>
#include <cmath>
#include <vector>

namespace fusescope::ui {
namespace {

using analysis::Roofline;

/// A group that only copies does no arithmetic, and has no place on these axes.
bool isPlotted(const Roofline::Point& point) {
    return point.ns > 0 && point.operations > 0 && point.bytes > 0;
}

} // namespace

QColor colorOf(Roofline::Bound bound) {
    return bound == Roofline::Bound::Memory       ? theme().colors(Role::Group).stroke
           : bound == Roofline::Bound::Arithmetic ? theme().colors(Role::Profile).stroke
                                                  : theme().colors(Role::Guard).stroke;
}

RooflinePlot::RooflinePlot(Selection& selection) : Panel(selection) {
    setAccessibleName("Roofline plot");
    setMinimumWidth(320);
}

void RooflinePlot::rebuild() {
    const auto& roofline = document().index<ShownRoofline>();
    axisWidth_ = fontMetrics().horizontalAdvance("100 GFLOP/s") + 12;
    QPolygonF all;
    for (const Roofline::Point& point : roofline.points)
        if (isPlotted(point))
            all << QPointF(std::log10(point.operations / point.bytes),
                           std::log10(point.operations / point.ns * 1e9));
    for (const auto& [dtype, peak] : roofline.operationsPerSecond)
        all << QPointF(std::log10(peak / roofline.bytesPerSecond), std::log10(peak));
    powers_ = all.boundingRect().adjusted(-0.4, -0.3, 0.7, 0.5 + all.boundingRect().height() / 8);
}

void RooflinePlot::follow() {
    update();
}

QRectF RooflinePlot::plot() const {
    return QRectF(rect()).adjusted(axisWidth_, 8, -12, -2 * fontMetrics().height() - 6);
}

QPointF RooflinePlot::placeOf(double perByte, double perSecond) const {
    return {plot().left() + (std::log10(perByte) - powers_.left()) / powers_.width() * plot().width(),
            plot().bottom() - (std::log10(perSecond) - powers_.top()) / powers_.height() * plot().height()};
}

QPointF RooflinePlot::placeOf(const Roofline::Point& point) const {
    return placeOf(point.operations / point.bytes, point.operations / point.ns * 1e9);
}

void RooflinePlot::paintAxes(QPainter& painter) const {
    const QRectF area = plot();
    const double line = fontMetrics().height();
    painter.setPen(theme().colors().muted);
    for (auto power = static_cast<int>(std::ceil(powers_.top())); power < powers_.bottom(); ++power) {
        const double y = placeOf(1, std::pow(10, power)).y();
        painter.fillRect(QRectF(area.left(), y, area.width(), 1), theme().colors().border);
        painter.drawText(QRectF(0, y - line / 2, area.left() - 6, line), Qt::AlignRight,
                         qs(analysis::formatOperations(std::pow(10, power))).remove(".00").remove(".0") +
                             "/s");
    }
    for (auto power = static_cast<int>(std::ceil(powers_.left())); power < powers_.right(); ++power) {
        const double x = placeOf(std::pow(10, power), 1).x();
        painter.fillRect(QRectF(x, area.top(), 1, area.height()), theme().colors().border);
        painter.drawText(QRectF(x - 40, area.bottom() + 2, 80, line), Qt::AlignHCenter,
                         QString::number(std::pow(10, power)));
    }
    painter.drawText(QRectF(area.left(), area.bottom() + line + 2, area.width(), line), Qt::AlignHCenter,
                     QString("FLOPs per byte (roofs from %1)")
                         .arg(document().index<ShownRoofline>().isOfOps ? "a data sheet" : "a measurement"));
}

void RooflinePlot::paintRoofs(QPainter& painter) const {
    const auto& roofline = document().index<ShownRoofline>();
    const double least = std::pow(10, powers_.left());
    const QPointF foot = placeOf(least, least * roofline.bytesPerSecond);
    painter.setPen(QPen(theme().colors().text, 1.5));
    for (const auto& [dtype, peak] : roofline.operationsPerSecond) {
        const QPointF ridge = placeOf(peak / roofline.bytesPerSecond, peak);
        painter.drawPolyline(QPolygonF({foot, ridge, {plot().right(), ridge.y()}}));
        painter.drawText(QRectF(plot().topLeft(), QPointF(plot().right(), ridge.y() - 1)),
                         Qt::AlignRight | Qt::AlignBottom,
                         qs(concat(dtype, ": ", analysis::formatOperations(peak), "/s")));
    }
    painter.drawText(plot().adjusted(6, 2, 0, 0),
                     qs("Memory: " + formatBandwidth(std::llround(roofline.bytesPerSecond), 1e9)));
}

void RooflinePlot::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().colors().base);
    if (!selection().document() || !document().index<ShownRoofline>().isTimed())
        return;
    paintAxes(painter);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setClipRect(plot());
    paintRoofs(painter);
    const std::vector<Roofline::Point>& points = document().index<ShownRoofline>().points;
    const auto cost = [](const Roofline::Point& point) {
        return std::max(point.ns * point.runsPerCall, 1.0);
    };
    for (const Roofline::Point& point : points) {
        if (!isPlotted(point))
            continue;
        const double radius = 3 + 4 * std::sqrt(std::min(cost(point) / cost(points.front()), 1.0));
        painter.setPen(selection().isRelated(point.node) ? QPen(theme().colors().accent, 3)
                                                         : QPen(theme().colors().base));
        painter.setBrush(colorOf(point.bound));
        // A ring tells an estimate from a measurement.
        if (document().index<ShownRoofline>().isEstimated && !selection().isRelated(point.node)) {
            painter.setPen(QPen(colorOf(point.bound), 1.5));
            painter.setBrush(Qt::NoBrush);
        }
        painter.drawEllipse(placeOf(point), radius, radius);
    }
}

void RooflinePlot::mousePressEvent(QMouseEvent* event) {
    ir::NodeId nearest = 0;
    double reach = 12;
    for (const Roofline::Point& point : document().index<ShownRoofline>().points)
        if (const double distance =
                isPlotted(point) ? QLineF(placeOf(point), event->position()).length() : reach;
            distance < reach)
            std::tie(nearest, reach) = std::pair(point.node, distance);
    selection().selectNode(nearest);
}

} // namespace fusescope::ui
