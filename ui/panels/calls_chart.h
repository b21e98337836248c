#pragma once

#include "ui/widgets/panel.h"

namespace fusescope::ui {

/// Each call's time on a logarithmic scale. Where calls share a column of pixels, it shows the slowest.
class CallsChart : public Panel {
    Q_OBJECT

public:
    explicit CallsChart(Selection& selection);

    QPoint topOf(run::CallId call) const;

private:
    void rebuild() override;
    void follow() override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void paintAxes(QPainter& painter) const;
    void paintCalls(QPainter& painter) const;
    QRect plot() const;
    double step() const;
    double heightOf(double ns) const;
    /// The slowest call between two distances from the plot's left edge; 0 if there is none.
    run::CallId slowestIn(double left, double right) const;

    double lowestPower_ = 0; ///< Of ten, in nanoseconds.
    double highestPower_ = 1;
    QString caption_;
};

} // namespace fusescope::ui
