#pragma once

#include "core/analysis/estimate/gpu_estimate.h"
#include "ui/widgets/time_strip.h"

namespace fusescope::ui {

/// The timeline of a step as it is estimated: the host's launches at their floor, over the GPU's kernels. Its
/// bars are hatched, as no measured time is. A click or an arrow key selects a kernel.
class EstimateStrip : public TimeStrip {
    Q_OBJECT

public:
    explicit EstimateStrip(Selection& selection);

    QRectF rectOf(const analysis::GpuEstimate::Kernel& kernel) const;

private:
    void rebuild() override;
    void follow() override;
    void paintLanes(QPainter& painter) override;
    std::string tooltipAt(QPointF point) const override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

    const analysis::GpuEstimate::Kernel* kernelAt(QPointF point) const;

    std::shared_ptr<const analysis::GpuEstimate> estimate_;
};

} // namespace fusescope::ui
