#pragma once

#include "core/analysis/gpu_summary.h"

#include <QWidget>

namespace fusescope::ui::timeline {

/// Where GPU time went: busy, waiting for the host, and gaps, as a bar for each device.
class GpuTimeBar : public QWidget {
    Q_OBJECT

public:
    GpuTimeBar();
    void setSummary(const analysis::GpuSummary& summary);
    const analysis::GpuSummary& summary() const { return summary_; }

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    analysis::GpuSummary summary_;
};

} // namespace fusescope::ui::timeline
