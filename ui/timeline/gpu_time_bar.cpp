#include "ui/timeline/gpu_time_bar.h"

#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/timeline/track_painter.h"
#include "ui/widgets/theme.h"

#include <QPainter>

namespace fusescope::ui::tracks {
namespace {

constexpr int rowHeight = 31;
constexpr int maxRows = 4;

std::string inWords(const analysis::GpuTime& gpu) {
    return concat("Busy for ", formatDuration(gpu.busyNs), " with ", plural(gpu.kernels, "kernel"), ", ",
                  plural(gpu.memcpys, "copy", "copies"), " and ", plural(gpu.memsets, "memset"),
                  ".\nIdle for ", formatDuration(gpu.waitingForHostNs),
                  " waiting for the host to launch the next one.\nIdle for ", formatDuration(gpu.gapsNs()),
                  " in gaps, with the next one already launched.");
}

/// A bar, and its legend where the row is high enough for one.
void paintDevice(QPainter& painter, const QRect& row, const std::string& name, const analysis::GpuTime& gpu) {
    struct Part {
        std::string name;
        std::int64_t time;
        QColor color;
    };
    const Colors& colors = theme().colors();
    const std::array<Part, 3> parts{{{name + " busy", gpu.busyNs, barColor(Style::FirstKernel)},
                                     {"Waiting for host", gpu.waitingForHostNs, barColor(Style::Api)},
                                     {"Gaps", gpu.gapsNs(), blend(colors.base, colors.edge, 0.5)}}};
    const auto total = static_cast<double>(std::max<std::int64_t>(gpu.busyNs + gpu.idleNs, 1));
    const bool hasLegend = row.height() >= rowHeight;
    const int indent = hasLegend ? 0 : painter.fontMetrics().horizontalAdvance("GPU 00 ");
    if (!hasLegend)
        painter.drawText(row, Qt::AlignVCenter, qs(name));
    double barLeft = row.left() + indent;
    int legendLeft = row.left();
    for (const Part& part : parts) {
        const double share = static_cast<double>(part.time) / total;
        painter.fillRect(QRectF(barLeft, row.top() + 5, share * (row.width() - indent), 5), part.color);
        barLeft += share * (row.width() - indent);
        if (!hasLegend)
            continue;
        const QString text = qs(concat(part.name, ' ', formatShare(share)));
        painter.fillRect(legendLeft, row.top() + 17, 7, 7, part.color);
        painter.drawText(QRect(legendLeft + 11, row.top() + 11, row.width(), 19), Qt::AlignVCenter, text);
        legendLeft += painter.fontMetrics().horizontalAdvance(text) + 23;
    }
}

} // namespace

GpuTimeBar::GpuTimeBar() {
    setAccessibleName("Where GPU time went");
    setFixedHeight(rowHeight + 1);
}

void GpuTimeBar::setSummary(const analysis::GpuSummary& summary) {
    summary_ = summary;
    std::vector<std::string> devices;
    for (const auto& [index, gpu] : summary.devices)
        devices.push_back((summary.devices.size() > 1 ? concat("GPU ", index, '\n') : "") + inWords(gpu));
    const QString words = qs(join(devices, "\n\n"));
    setToolTip(plainTooltip(words));
    setAccessibleDescription(words);
    setFixedHeight(std::clamp(static_cast<int>(devices.size()), 1, maxRows) * rowHeight + 1);
    update();
}

void GpuTimeBar::paintEvent(QPaintEvent*) {
    const Colors& colors = theme().colors();
    QPainter painter(this);
    painter.fillRect(rect(), colors.base);
    painter.fillRect(0, 0, width(), 1, colors.border);
    painter.setFont(nameFont(-1));
    painter.setPen(colors.text);
    if (summary_.busyNs + summary_.idleNs == 0)
        return painter.drawText(rect(), Qt::AlignCenter, "No GPU work here");
    const auto count = static_cast<int>(summary_.devices.size());
    QRect row(8, 1, width() - 16, std::max((height() - 1) / count, 15));
    for (const auto& [index, gpu] : summary_.devices) {
        paintDevice(painter, row, count > 1 ? concat("GPU ", index) : "GPU", gpu);
        row.translate(0, row.height());
    }
}

} // namespace fusescope::ui::tracks
