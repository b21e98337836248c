#pragma once

#include "core/analysis/memory/memory_chart.h"

#include <QWidget>

namespace fusescope::ui {

/// A MemoryChart under the reserved bytes and the GPU's capacity, with a line at the chosen moment.
class MemoryPlot : public QWidget {
    Q_OBJECT

public:
    MemoryPlot();

    void setChart(analysis::MemoryChart chart, std::int64_t capacityBytes);
    /// Without one, the moment lies outside this chart.
    void setMoment(std::optional<std::int64_t> time);
    /// When the selected node allocates.
    void setMarks(std::vector<std::int64_t> times);

signals:
    void momentChosen(std::int64_t time);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    bool event(QEvent* event) override;

private:
    QRectF area() const;
    double xOf(double column) const;
    double yOf(std::int64_t bytes) const;
    std::size_t columnAt(double x) const;
    void paintAxis(QPainter& painter) const;
    void paintSeries(QPainter& painter, const analysis::MemoryChart& chart) const;
    void paintLimits(QPainter& painter, const analysis::MemoryChart& chart) const;

    std::optional<analysis::MemoryChart> chart_;
    std::size_t columns_ = 1;
    int axisWidth_ = 0; ///< Measuring text is too slow to do for each point.
    std::int64_t capacityBytes_ = 0;
    std::int64_t topBytes_ = 1;
    std::optional<std::int64_t> moment_;
    std::vector<std::int64_t> marks_;
};

} // namespace fusescope::ui
