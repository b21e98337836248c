#include "ui/panels/estimate_strip.h"

#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QHelpEvent>
#include <QPainter>
#include <QToolTip>

#include <cmath>

namespace fusescope::ui {

using analysis::GpuEstimate;

EstimateStrip::EstimateStrip(Selection& selection) : Panel(selection) {
    setAccessibleName("Estimated timeline");
    setFocusPolicy(Qt::StrongFocus);
    setMinimumSize(300, 4 * (fontMetrics().height() + 8));
}

void EstimateStrip::rebuild() {
    estimate_ = document().overview().estimate;
    if (!estimate_)
        return;
    wholeNs_ = std::max(estimate_->hostFloorNs, 1.0);
    for (const GpuEstimate::Kernel& kernel : estimate_->kernels)
        wholeNs_ = std::max(wholeNs_, kernel.startNs + kernel.time.ns);
    lanes_ = std::ranges::any_of(estimate_->kernels, &GpuEstimate::Kernel::overlaps) ? 3 : 2;
    fromNs_ = 0;
    spanNs_ = wholeNs_;
}

void EstimateStrip::follow() {
    update();
}

QRectF EstimateStrip::lane(int number) const {
    const int line = fontMetrics().height() + 8;
    const int gutter = fontMetrics().horizontalAdvance("Host, at least") + 16;
    const int pitch = std::clamp((height() - line) / lanes_, line, 2 * line);
    return QRectF(gutter, line + pitch * number, width() - gutter - 10, pitch - 4);
}

double EstimateStrip::xOf(double ns) const {
    return lane(0).left() + (ns - fromNs_) / spanNs_ * lane(0).width();
}

QRectF EstimateStrip::rectOf(const GpuEstimate::Kernel& kernel) const {
    QRectF bar = lane(kernel.overlaps ? 2 : 1);
    bar.setLeft(std::max(xOf(kernel.startNs), -1.0));
    bar.setRight(std::min<double>(xOf(kernel.startNs + kernel.time.ns), width()));
    return bar;
}

void EstimateStrip::paintAxis(QPainter& painter) const {
    const double rough = spanNs_ * 110 / lane(0).width();
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
    painter.setPen(theme().colors().muted);
    for (auto tick = std::llround(std::ceil(fromNs_ / step));
         static_cast<double>(tick) * step < fromNs_ + spanNs_; ++tick) {
        const double ns = static_cast<double>(tick) * step;
        painter.fillRect(QRectF(xOf(ns), 4, 1, lane(lanes_).top() - 4), theme().colors().border);
        painter.drawText(
            QRectF(xOf(ns) + 4, 0, 100, lane(0).top()), Qt::AlignVCenter,
            ns == 0 ? "0"
                    : qs('~' + formatDuration(std::llround(ns))).replace(".00 ", " ").replace(".0 ", " "));
    }
    for (int number = 0; const char* title : {"Host, at least", "GPU", "Collectives"})
        if (const QRectF row = lane(number); number++ < lanes_)
            painter.drawText(QRectF(8, row.top(), row.left(), row.height()), Qt::AlignVCenter, title);
}

void EstimateStrip::paintEvent(QPaintEvent* /*event*/) {
    const Colors& colors = theme().colors();
    QPainter painter(this);
    painter.fillRect(rect(), colors.canvas);
    if (!estimate_)
        return;
    paintAxis(painter);
    const QRectF lanes = lane(0).united(lane(lanes_ - 1));
    painter.setClipRect(lanes.adjusted(0, -2, 0, 2));
    QRectF host = lane(0);
    host.setRight(std::min<double>(xOf(estimate_->hostFloorNs), width()));
    painter.fillRect(host,
                     blend(colors.canvas, QColor::fromRgb(wordsFor(analysis::Part::Dispatching).color), 0.6));
    std::vector<const GpuEstimate::Kernel*> wide;
    for (const GpuEstimate::Kernel& kernel : estimate_->kernels) {
        const QRectF bar = rectOf(kernel);
        if (bar.width() <= 0)
            continue;
        const QColor color = kernel.basis == GpuEstimate::Basis::Unjudged
                                 ? colors.changed
                                 : QColor::fromRgb(wordsFor(kernel.part).color);
        painter.setRenderHint(QPainter::Antialiasing, bar.width() < 3);
        painter.fillRect(bar.adjusted(0, 0, bar.width() < 3 ? 0 : -1, 0), blend(colors.canvas, color, 0.6));
        if (bar.width() > 40 || kernel.id == selection().eventId() ||
            (kernel.event.node != 0 && selection().isRelated(kernel.event.node)))
            wide.push_back(&kernel);
    }
    painter.setRenderHint(QPainter::Antialiasing, false);
    painter.fillRect(lanes, QBrush(colors.canvas, Qt::BDiagPattern));
    painter.setPen(colors.text);
    const auto label = [&](const QRectF& bar, const std::string& text) {
        const QRectF room = bar.intersected(lanes).adjusted(4, 0, -3, 0);
        if (room.width() > 32)
            painter.drawText(
                room, Qt::AlignVCenter,
                fontMetrics().elidedText(qs(text), Qt::ElideRight, static_cast<int>(room.width())));
    };
    label(host, formatCount(estimate_->hostCalls) + " launches and copies");
    for (const GpuEstimate::Kernel* kernel : wide) {
        const QRectF bar = rectOf(*kernel);
        painter.setPen(colors.text);
        label(bar, estimate_->labelOf(*kernel));
        painter.setPen(QPen(colors.accent, 2));
        if (kernel->id == selection().eventId() ||
            (kernel->event.node != 0 && selection().isRelated(kernel->event.node)))
            painter.drawRect(bar);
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

void EstimateStrip::zoom(double factor, double aroundNs) {
    const double span = std::clamp(spanNs_ * factor, std::min(wholeNs_, 5000.0), wholeNs_);
    fromNs_ = std::clamp(aroundNs - (aroundNs - fromNs_) * span / spanNs_, 0.0, wholeNs_ - span);
    spanNs_ = span;
    update();
}

void EstimateStrip::wheelEvent(QWheelEvent* event) {
    fromNs_ -= spanNs_ * event->angleDelta().x() / 1200;
    zoom(std::pow(0.998, event->angleDelta().y()),
         fromNs_ + (event->position().x() - lane(0).left()) / lane(0).width() * spanNs_);
}

void EstimateStrip::keyPressEvent(QKeyEvent* event) {
    const int way = event->key() == Qt::Key_Right ? 1 : event->key() == Qt::Key_Left ? -1 : 0;
    if (event->key() == Qt::Key_Home)
        return zoom(wholeNs_, 0);
    if (!estimate_ || way == 0)
        return Panel::keyPressEvent(event);
    const std::vector<GpuEstimate::Kernel>& kernels = estimate_->kernels;
    const auto at =
        std::ranges::find(kernels, selection().eventId(), &GpuEstimate::Kernel::id) - kernels.begin();
    const GpuEstimate::Kernel& next =
        kernels[at == std::ssize(kernels) ? 0 : std::clamp(at + way, 0L, std::ssize(kernels) - 1)];
    if (next.startNs < fromNs_ || next.startNs > fromNs_ + spanNs_)
        fromNs_ = std::clamp(next.startNs - spanNs_ / 2, 0.0, wholeNs_ - spanNs_);
    selection().selectEvent(next.id);
}

bool EstimateStrip::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return Panel::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const GpuEstimate::Kernel* kernel = kernelAt(help->pos());
    QToolTip::showText(help->globalPos(), kernel != nullptr
                                              ? plainTooltip(qs(concat(estimate_->labelOf(*kernel), '\n',
                                                                       GpuEstimate::inWords(*kernel))))
                                              : QString());
    return true;
}

} // namespace fusescope::ui
