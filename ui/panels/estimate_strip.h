#pragma once

#include "core/analysis/estimate/gpu_estimate.h"
#include "ui/widgets/panel.h"

namespace fusescope::ui {

/// The timeline of a step as it is estimated: the host's launches at their floor, over the GPU's kernels. Its
/// bars are hatched, as no measured time is. The wheel zooms, and a click or an arrow key selects a kernel.
class EstimateStrip : public Panel {
    Q_OBJECT

public:
    explicit EstimateStrip(Selection& selection);

    QRectF rectOf(const analysis::GpuEstimate::Kernel& kernel) const;

private:
    void rebuild() override;
    void follow() override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    bool event(QEvent* event) override;

    QRectF lane(int number) const;
    double xOf(double ns) const;
    void paintAxis(QPainter& painter) const;
    const analysis::GpuEstimate::Kernel* kernelAt(QPointF point) const;
    void zoom(double factor, double aroundNs);

    std::shared_ptr<const analysis::GpuEstimate> estimate_;
    int lanes_ = 2;
    double wholeNs_ = 1;
    double fromNs_ = 0;
    double spanNs_ = 1;
};

} // namespace fusescope::ui
