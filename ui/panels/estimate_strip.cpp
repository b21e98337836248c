#include "ui/panels/estimate_strip.h"

#include "core/support/text.h"
#include "ui/widgets/theme.h"

#include <QKeyEvent>
#include <QPainter>

namespace fusescope::ui {

using analysis::GpuEstimate;

EstimateStrip::EstimateStrip(Selection& selection) : TimeStrip(selection) {
    setAccessibleName("Estimated timeline");
}

void EstimateStrip::rebuild() {
    estimate_ = document().overview().estimate;
    if (!estimate_)
        return setLanes({}, 0);
    double wholeNs = estimate_->hostFloorNs;
    for (const GpuEstimate::Kernel& kernel : estimate_->kernels)
        wholeNs = std::max(wholeNs, kernel.startNs + kernel.time.ns);
    QStringList titles{"Host, at least", "GPU"};
    if (std::ranges::any_of(estimate_->kernels, &GpuEstimate::Kernel::overlaps))
        titles << "Collectives";
    setLanes(titles, wholeNs, "~");
}

void EstimateStrip::follow() {
    update();
}

QRectF EstimateStrip::rectOf(const GpuEstimate::Kernel& kernel) const {
    return barOf(kernel.overlaps ? 2 : 1, kernel.startNs, kernel.startNs + kernel.time.ns);
}

void EstimateStrip::paintLanes(QPainter& painter) {
    const Colors& colors = theme().colors();
    const auto isSelected = [&](const GpuEstimate::Kernel& kernel) {
        return kernel.id == selection().eventId() ||
               (kernel.event.node != 0 && selection().isRelated(kernel.event.node));
    };
    const QRectF host = barOf(0, 0, estimate_->hostFloorNs);
    painter.fillRect(host,
                     blend(colors.canvas, QColor::fromRgb(wordsFor(analysis::Part::Dispatching).color), 0.6));
    std::vector<const GpuEstimate::Kernel*> marked;
    for (const GpuEstimate::Kernel& kernel : estimate_->kernels) {
        const QRectF bar = rectOf(kernel);
        if (bar.width() <= 0)
            continue;
        const QColor color = kernel.basis == GpuEstimate::Basis::Unjudged
                                 ? colors.changed
                                 : QColor::fromRgb(wordsFor(kernel.part).color);
        painter.setRenderHint(QPainter::Antialiasing, bar.width() < 3);
        painter.fillRect(bar.adjusted(0, 0, bar.width() < 3 ? 0 : -1, 0), blend(colors.canvas, color, 0.6));
        if (bar.width() > 40 || isSelected(kernel))
            marked.push_back(&kernel);
    }
    painter.setRenderHint(QPainter::Antialiasing, false);
    painter.fillRect(lane(0).united(lane(2)), QBrush(colors.canvas, Qt::BDiagPattern));
    paintLabel(painter, host, formatCount(estimate_->hostCalls) + " launches and copies");
    for (const GpuEstimate::Kernel* kernel : marked) {
        paintLabel(painter, rectOf(*kernel), estimate_->labelOf(*kernel));
        painter.setPen(QPen(colors.accent, 2));
        if (isSelected(*kernel))
            painter.drawRect(rectOf(*kernel));
    }
}

const GpuEstimate::Kernel* EstimateStrip::kernelAt(QPointF point) const {
    const GpuEstimate::Kernel* nearest = nullptr;
    double reach = 4;
    for (const GpuEstimate::Kernel& kernel :
         estimate_ ? std::span(estimate_->kernels) : std::span<const GpuEstimate::Kernel>()) {
        const QRectF bar = rectOf(kernel);
        const double distance = std::max({bar.left() - point.x(), point.x() - bar.right(), 0.0});
        if (point.y() >= bar.top() && point.y() <= bar.bottom() && distance < reach)
            std::tie(nearest, reach) = std::pair(&kernel, distance);
    }
    return nearest;
}

void EstimateStrip::mousePressEvent(QMouseEvent* event) {
    if (const GpuEstimate::Kernel* kernel = kernelAt(event->position()))
        selection().selectEvent(kernel->id);
}

std::string EstimateStrip::tooltipAt(QPointF point) const {
    const GpuEstimate::Kernel* kernel = kernelAt(point);
    return kernel != nullptr ? concat(estimate_->labelOf(*kernel), '\n', GpuEstimate::inWords(*kernel)) : "";
}

void EstimateStrip::keyPressEvent(QKeyEvent* event) {
    const int way = event->key() == Qt::Key_Right ? 1 : event->key() == Qt::Key_Left ? -1 : 0;
    if (!estimate_ || way == 0)
        return TimeStrip::keyPressEvent(event);
    const std::vector<GpuEstimate::Kernel>& kernels = estimate_->kernels;
    const auto at =
        std::ranges::find(kernels, selection().eventId(), &GpuEstimate::Kernel::id) - kernels.begin();
    const GpuEstimate::Kernel& next =
        kernels[at == std::ssize(kernels) ? 0 : std::clamp(at + way, 0L, std::ssize(kernels) - 1)];
    bringIntoView(next.startNs);
    selection().selectEvent(next.id);
}

} // namespace fusescope::ui
