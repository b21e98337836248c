#include "ui/panels/calls_chart.h"

#include "core/analysis/facts/warm_up.h"
#include "core/support/text.h"
#include "ui/widgets/call_looks.h"
#include "ui/widgets/naming.h"

#include <QKeyEvent>
#include <QMouseEvent>
#include <QPainter>
#include <algorithm>
#include <cmath>

namespace fusescope::ui {

CallsChart::CallsChart(Selection& selection) : Panel(selection) {
    setAccessibleName("Calls chart");
    setFocusPolicy(Qt::StrongFocus);
    setMinimumWidth(280);
}

void CallsChart::rebuild() {
    double least = 1e12;
    double most = 1;
    for (const run::Call& call : document().trace().calls) {
        least = std::clamp(static_cast<double>(call.durationNs()), 1.0, least);
        most = std::max(most, static_cast<double>(call.durationNs()));
    }
    lowestPower_ = std::floor(std::log10(std::min(least, most)) - 0.1);
    highestPower_ = std::max(std::ceil(std::log10(most)), lowestPower_ + 1);
}

void CallsChart::follow() {
    caption_ = selection().call() != 0
                   ? qs(analysis::whyCallTookItsTime(document().run(), document().overview().calls,
                                                     selection().call()))
                   : "A dot marks a call that compiled, and a diamond a failed guard. Click a call to see "
                     "why it took its time.";
    setAccessibleDescription(caption_);
    update();
}

QRect CallsChart::plot() const {
    return rect().adjusted(62, 22, -14, -(3 * fontMetrics().height() + 10));
}

double CallsChart::step() const {
    return std::min(static_cast<double>(plot().width()) / std::max(document().trace().calls.size(), 1), 64.0);
}

double CallsChart::heightOf(double ns) const {
    return plot().height() * (std::log10(std::max(ns, 1.0)) - lowestPower_) / (highestPower_ - lowestPower_);
}

QPoint CallsChart::topOf(run::CallId call) const {
    return QPointF(plot().left() + (call - 0.5) * step(),
                   plot().bottom() -
                       heightOf(static_cast<double>(document().trace().calls[call].durationNs())))
        .toPoint();
}

run::CallId CallsChart::slowestIn(double left, double right) const {
    const Table<run::Call>& calls = document().trace().calls;
    run::CallId slowest = 0;
    for (auto id = std::max(static_cast<run::CallId>(std::floor(left / step())) + 1, 1);
         id <= calls.size() && (id - 1) * step() <= right; ++id)
        slowest = slowest == 0 || calls[id].durationNs() > calls[slowest].durationNs() ? id : slowest;
    return slowest;
}

void CallsChart::paintAxes(QPainter& painter) const {
    const QRect area = plot();
    const int line = fontMetrics().height();
    const int stride = 1 + static_cast<int>(line / std::max(heightOf(std::pow(10, lowestPower_ + 1)), 1.0));
    painter.setPen(theme().colors().muted);
    for (auto power = static_cast<int>(lowestPower_); power <= highestPower_; power += stride) {
        const int y = area.bottom() - static_cast<int>(heightOf(std::pow(10, power)));
        painter.fillRect(area.left(), y, area.width(), 1, theme().colors().border);
        painter.drawText(QRect(0, y - line / 2, area.left() - 6, line), Qt::AlignRight,
                         duration(std::pow(10, power)).remove(".00").remove(".0"));
    }
    const run::CallId count = document().trace().calls.size();
    run::CallId every = 1;
    for (int turn = 0; every * step() < fontMetrics().horizontalAdvance(qs(formatCount(count))) + 16; ++turn)
        every *= turn % 2 == 0 ? 5 : 2;
    for (run::CallId call = every; call <= count; call += every)
        painter.drawText(QRect(std::min(topOf(call).x() - 30, width() - 56), area.bottom() + 2, 60, line),
                         Qt::AlignHCenter, qs(formatCount(call)));
    painter.setPen(selection().call() != 0 ? theme().colors().text : theme().colors().muted);
    painter.drawText(rect().adjusted(10, area.bottom() + line + 6, -10, 0), Qt::TextWordWrap, caption_);
}

void CallsChart::paintCalls(QPainter& painter) const {
    const analysis::CallStates& states = document().overview().calls;
    const double column = std::max(step(), 1.0);
    const double thickness = column > 4 ? column * 0.7 : column;
    for (int at = 0; at * column < plot().width(); ++at) {
        const run::CallId call = slowestIn((at + 1e-6) * column, (at + 1 - 1e-6) * column);
        if (call == 0)
            break;
        const int top = topOf(call).y();
        painter.fillRect(QRectF(plot().left() + (at + 0.5) * column - thickness / 2, top, thickness,
                                plot().bottom() - top),
                         colorsOf(states.of(call)).stroke);
    }
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    for (run::CallId id = 0; const run::Call& call : document().trace().calls) {
        const bool failed = !states.failures(++id).empty() && states.of(id) != CallState::FusedFallback;
        if (!failed && call.passesNs + call.compilationNs == 0)
            continue;
        const QPointF above = topOf(id) - QPointF(0, 7);
        painter.setBrush(failed ? theme().colors(Role::Guard).stroke : theme().colors().compile);
        if (failed)
            painter.drawPolygon(QPolygonF({{-4.5, 0}, {0, 4.5}, {4.5, 0}, {0, -4.5}}).translated(above));
        else
            painter.drawEllipse(above, 3.5, 3.5);
    }
    if (const run::CallId chosen = selection().call()) {
        painter.setBrush(Qt::NoBrush);
        painter.setPen(QPen(theme().colors().accent, 2));
        painter.drawRoundedRect(QRectF(topOf(chosen) - QPointF(thickness / 2 + 2, 2),
                                       QPointF(topOf(chosen).x() + thickness / 2 + 2, plot().bottom())),
                                2, 2);
    }
}

void CallsChart::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().colors().base);
    if (!selection().document() || document().trace().calls.empty())
        return;
    paintAxes(painter);
    paintCalls(painter);
}

void CallsChart::mousePressEvent(QMouseEvent* event) {
    const double x = event->position().x() - plot().left();
    const double reach = step() < 6 ? 3 : 0;
    selection().selectCall(slowestIn(x - reach, x + reach));
}

void CallsChart::keyPressEvent(QKeyEvent* event) {
    if (event->key() != Qt::Key_Left && event->key() != Qt::Key_Right)
        return Panel::keyPressEvent(event);
    selection().selectCall(std::min(std::max(selection().call() + (event->key() == Qt::Key_Left ? -1 : 1), 1),
                                    document().trace().calls.size()));
}

} // namespace fusescope::ui
