#include "ui/widgets/time_strip.h"

#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QHelpEvent>
#include <QPainter>
#include <QToolTip>

#include <cmath>

namespace fusescope::ui {

TimeStrip::TimeStrip(Selection& selection) : Panel(selection) {
    setFocusPolicy(Qt::StrongFocus);
    setMinimumSize(300, 4 * (fontMetrics().height() + 6));
}

void TimeStrip::setLanes(QStringList titles, double wholeNs, QString mark) {
    titles_ = std::move(titles);
    mark_ = std::move(mark);
    gutter_ = 0;
    for (const QString& title : titles_)
        gutter_ = std::max(gutter_, std::min(fontMetrics().horizontalAdvance(title), 120) + 16);
    fromNs_ = 0;
    spanNs_ = wholeNs_ = std::max(wholeNs, 1.0);
    update();
}

QRectF TimeStrip::lane(int number) const {
    const int line = fontMetrics().height() + 8;
    const int pitch =
        std::clamp((height() - line) / std::max(static_cast<int>(titles_.size()), 1), 12, 2 * line);
    return QRectF(gutter_, line + pitch * number, width() - gutter_ - 10, pitch - 4);
}

double TimeStrip::xOf(double ns) const {
    return gutter_ + (ns - fromNs_) / spanNs_ * (width() - gutter_ - 10);
}

QRectF TimeStrip::barOf(int laneNumber, double startNs, double endNs) const {
    QRectF bar = lane(laneNumber);
    bar.setLeft(std::max(xOf(startNs), -1.0));
    bar.setRight(std::min<double>(xOf(endNs), width()));
    return bar;
}

void TimeStrip::bringIntoView(double ns) {
    if (ns < fromNs_ || ns > fromNs_ + spanNs_)
        fromNs_ = std::clamp(ns - spanNs_ / 2, 0.0, wholeNs_ - spanNs_);
}

void TimeStrip::paintLabel(QPainter& painter, const QRectF& bar, const std::string& text) const {
    const QRectF room = bar.intersected(QRectF(gutter_, 0, lane(0).width(), height())).adjusted(4, 0, -3, 0);
    painter.setPen(theme().colors().text);
    if (room.width() > 32 && room.height() >= fontMetrics().height() - 2)
        painter.drawText(room, Qt::AlignVCenter,
                         fontMetrics().elidedText(qs(text), Qt::ElideRight, static_cast<int>(room.width())));
}

void TimeStrip::paintAxis(QPainter& painter) const {
    const double rough = spanNs_ * 110 / std::max(lane(0).width(), 110.0);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
    const auto lanes = static_cast<int>(titles_.size());
    painter.setPen(theme().colors().muted);
    for (auto tick = std::llround(std::ceil(fromNs_ / step));
         static_cast<double>(tick) * step < fromNs_ + spanNs_; ++tick) {
        const double ns = static_cast<double>(tick) * step;
        painter.fillRect(QRectF(xOf(ns), 4, 1, lane(lanes).top() - 4), theme().colors().border);
        painter.drawText(
            QRectF(xOf(ns) + 4, 0, 100, lane(0).top()), Qt::AlignVCenter,
            ns == 0 ? "0"
                    : mark_ + qs(formatDuration(std::llround(ns))).replace(".00 ", " ").replace(".0 ", " "));
    }
    for (int number = 0; number < lanes; ++number)
        painter.drawText(QRectF(8, lane(number).top() - 2, gutter_ - 12, lane(number).height() + 4),
                         Qt::AlignVCenter, titles_[number]);
}

void TimeStrip::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().colors().canvas);
    if (titles_.empty())
        return;
    paintAxis(painter);
    painter.setClipRect(lane(0).united(lane(static_cast<int>(titles_.size()) - 1)).adjusted(0, -2, 0, 2));
    paintLanes(painter);
}

void TimeStrip::zoom(double factor, double aroundNs) {
    const double span = std::clamp(spanNs_ * factor, std::min(wholeNs_, 5000.0), wholeNs_);
    fromNs_ = std::clamp(aroundNs - (aroundNs - fromNs_) * span / spanNs_, 0.0, wholeNs_ - span);
    spanNs_ = span;
    update();
}

void TimeStrip::wheelEvent(QWheelEvent* event) {
    fromNs_ -= spanNs_ * event->angleDelta().x() / 1200;
    zoom(std::pow(0.998, event->angleDelta().y()),
         fromNs_ + (event->position().x() - gutter_) / lane(0).width() * spanNs_);
}

void TimeStrip::keyPressEvent(QKeyEvent* event) {
    event->key() == Qt::Key_Home ? zoom(wholeNs_, 0) : Panel::keyPressEvent(event);
}

bool TimeStrip::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return Panel::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const std::string text = tooltipAt(help->pos());
    QToolTip::showText(help->globalPos(), text.empty() ? QString() : plainTooltip(qs(text)));
    return true;
}

} // namespace fusescope::ui
