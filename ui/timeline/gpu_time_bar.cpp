#include "ui/timeline/gpu_time_bar.h"

#include "core/support/text.h"
#include "ui/plain_text.h"
#include "ui/theme.h"
#include "ui/timeline/track_painter.h"

#include <QPainter>

namespace fusescope::ui::timeline {

GpuTimeBar::GpuTimeBar() {
    setAccessibleName("Where GPU time went");
    setFixedHeight(32);
}

void GpuTimeBar::setSummary(const analysis::GpuSummary& summary) {
    summary_ = summary;
    const QString words = qs(concat(
        "Busy for ", formatDuration(summary.busyNs), " with ", plural(summary.kernels, "kernel"), ", ",
        plural(summary.memcpys, "copy", "copies"), " and ", plural(summary.memsets, "memset"), ".\nIdle for ",
        formatDuration(summary.waitingForHostNs), " waiting for the host to launch the next one.\nIdle for ",
        formatDuration(summary.gapsNs()), " in gaps, with the next one already launched."));
    setToolTip(plainTooltip(words));
    setAccessibleDescription(words);
    update();
}

void GpuTimeBar::paintEvent(QPaintEvent*) {
    struct Part {
        const char* name;
        std::int64_t time;
        QColor color;
    };
    const Colors& colors = theme().colors();
    const std::array<Part, 3> parts{{{"GPU busy", summary_.busyNs, barColor(Style::FirstKernel)},
                                     {"Waiting for host", summary_.waitingForHostNs, barColor(Style::Api)},
                                     {"Gaps", summary_.gapsNs(), blend(colors.base, colors.edge, 0.5)}}};
    QPainter painter(this);
    painter.fillRect(rect(), colors.base);
    painter.fillRect(0, 0, width(), 1, colors.border);
    painter.setFont(nameFont(-1));
    painter.setPen(colors.text);
    const auto total = static_cast<double>(summary_.busyNs + summary_.idleNs);
    if (total == 0)
        return painter.drawText(rect(), Qt::AlignCenter, "No GPU work here");
    double barLeft = 8;
    int legendLeft = 8;
    for (const Part& part : parts) {
        const double share = static_cast<double>(part.time) / total;
        painter.fillRect(QRectF(barLeft, 6, share * (width() - 16), 5), part.color);
        barLeft += share * (width() - 16);
        const QString text = qs(concat(part.name, ' ', formatShare(share)));
        painter.fillRect(legendLeft, 18, 7, 7, part.color);
        painter.drawText(QRect(legendLeft + 11, 12, width(), 19), Qt::AlignVCenter, text);
        legendLeft += painter.fontMetrics().horizontalAdvance(text) + 23;
    }
}

} // namespace fusescope::ui::timeline
