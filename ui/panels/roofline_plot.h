#pragma once

#include "core/analysis/facts/roofline.h"
#include "ui/widgets/panel.h"

namespace fusescope::ui {

/// Each timed node by the arithmetic that it does for a byte and in a second, under the device's limits.
class RooflinePlot : public Panel {
    Q_OBJECT

public:
    explicit RooflinePlot(Selection& selection);

    QPointF placeOf(const analysis::Roofline::Point& point) const;

private:
    void rebuild() override;
    void follow() override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void paintAxes(QPainter& painter) const;
    void paintRoofs(QPainter& painter) const;
    QRectF plot() const;
    QPointF placeOf(double perByte, double perSecond) const;

    QRectF powers_;     ///< The ranges of both axes, as powers of ten.
    int axisWidth_ = 0; ///< Measuring text is too slow to do for each point.
};

QColor colorOf(analysis::Roofline::Bound bound);

} // namespace fusescope::ui
