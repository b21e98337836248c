#pragma once

#include "ui/widgets/panel.h"

namespace fusescope::ui {

/// A few named lanes under an axis of time, which starts at 0. The wheel zooms and pans, and Home shows all.
class TimeStrip : public Panel {
    Q_OBJECT

public:
    explicit TimeStrip(Selection& selection);

protected:
    /// `mark` comes before each time on the axis.
    void setLanes(QStringList titles, double wholeNs, QString mark = {});
    QRectF lane(int number) const;
    /// Cut to the widget's width.
    QRectF barOf(int laneNumber, double startNs, double endNs) const;
    double xOf(double ns) const;
    void bringIntoView(double ns);
    /// Where the bar has room for it.
    void paintLabel(QPainter& painter, const QRectF& bar, const std::string& text) const;
    /// The painter is clipped to the lanes.
    virtual void paintLanes(QPainter& painter) = 0;
    virtual std::string tooltipAt(QPointF point) const = 0;

    void keyPressEvent(QKeyEvent* event) override;

private:
    void paintEvent(QPaintEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    bool event(QEvent* event) override;
    void paintAxis(QPainter& painter) const;
    void zoom(double factor, double aroundNs);

    QStringList titles_;
    QString mark_;
    int gutter_ = 0;
    double wholeNs_ = 1;
    double fromNs_ = 0;
    double spanNs_ = 1;
};

} // namespace fusescope::ui
