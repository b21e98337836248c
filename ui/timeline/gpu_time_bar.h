#pragma once

#include "core/analysis/sums/gpu_time.h"

#include <QWidget>

namespace fusescope::ui::tracks {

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

} // namespace fusescope::ui::tracks
