#include "ui/panels/memory_plot.h"

#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QHelpEvent>
#include <QPainter>
#include <QToolTip>

#include <bit>

namespace fusescope::ui {

using analysis::MemoryChart;

MemoryPlot::MemoryPlot() {
    setAccessibleName("Memory in use");
    setFocusPolicy(Qt::StrongFocus);
    setMinimumSize(260, 90);
}

void MemoryPlot::setChart(MemoryChart chart, std::int64_t capacityBytes) {
    std::int64_t most = 1;
    for (const MemoryChart::Column& column : chart.columns)
        most = std::max({most, column.bytes, column.reservedBytes});
    // Under a capacity that is far away, the stack would be a sliver.
    capacityBytes_ = capacityBytes;
    topBytes_ = capacityBytes > most && capacityBytes / 2 < most ? capacityBytes : most;
    columns_ = chart.columns.size();
    axisWidth_ = fontMetrics().horizontalAdvance("00.0 GiB") + 16;
    chart_ = std::move(chart);
    update();
}

void MemoryPlot::setMoment(std::optional<std::int64_t> time) {
    moment_ = time;
    update();
}

void MemoryPlot::setMarks(std::vector<std::int64_t> times) {
    marks_ = std::move(times);
    update();
}

QRectF MemoryPlot::area() const {
    const int line = fontMetrics().height();
    return QRectF(rect()).adjusted(axisWidth_, line + 4, -10, -line - 6);
}

double MemoryPlot::xOf(double column) const {
    return area().left() + area().width() * column / static_cast<double>(columns_);
}

double MemoryPlot::yOf(std::int64_t bytes) const {
    return area().bottom() - area().height() * static_cast<double>(bytes) / static_cast<double>(topBytes_);
}

std::size_t MemoryPlot::columnAt(double x) const {
    const auto count = static_cast<double>(columns_);
    return static_cast<std::size_t>(std::clamp((x - area().left()) / area().width() * count, 0.0, count - 1));
}

void MemoryPlot::paintAxis(QPainter& painter) const {
    const Colors& colors = theme().colors();
    const int line = fontMetrics().height();
    const auto mostTicks = std::max<std::int64_t>(std::llround(area().height() / (2 * line)), 1);
    const auto step =
        static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(topBytes_ / mostTicks + 1)));
    for (std::int64_t bytes = 0; bytes <= topBytes_; bytes += step) {
        painter.setPen(colors.border);
        painter.drawLine(QLineF(area().left() - 3, yOf(bytes), area().right(), yOf(bytes)));
        painter.setPen(colors.muted);
        painter.drawText(QRectF(0, yOf(bytes) - line, area().left() - 7, 2 * line),
                         Qt::AlignRight | Qt::AlignVCenter, bytes == 0 ? "0" : qs(formatMemory(bytes)));
    }
    painter.drawText(QRectF(area().left(), area().bottom() + 5, area().width(), line), Qt::AlignRight,
                     "Allocations and frees, in order →");
}

void MemoryPlot::paintSeries(QPainter& painter, const MemoryChart& chart) const {
    std::vector<std::int64_t> tops(columns_);
    std::ranges::transform(chart.columns, tops.begin(), &MemoryChart::Column::bytes);
    painter.setPen(Qt::NoPen);
    // Each is filled down to the axis, and covered by those below it, which leaves no seams.
    for (std::size_t series = chart.series.size(); series-- > 0;) {
        QPolygonF outline{area().bottomLeft()};
        for (std::size_t at = 0; at < columns_; ++at) {
            const double y = yOf(std::max<std::int64_t>(tops[at], 0));
            outline << QPointF(xOf(static_cast<double>(at)), y)
                    << QPointF(xOf(static_cast<double>(at + 1)), y);
            tops[at] -= chart.columns[at].parts[series];
        }
        painter.setBrush(QColor::fromRgb(chart.series[series].color));
        painter.drawPolygon(outline << area().bottomRight());
    }
}

void MemoryPlot::paintLimits(QPainter& painter, const MemoryChart& chart) const {
    const Colors& colors = theme().colors();
    const QRectF heading(area().left(), 1, area().width(), fontMetrics().height());
    if (const std::int64_t most =
            std::ranges::max(chart.columns, {}, &MemoryChart::Column::reservedBytes).reservedBytes) {
        QPolygonF reserved;
        for (double at = 0; const MemoryChart::Column& column : chart.columns) {
            reserved << QPointF(xOf(at), yOf(column.reservedBytes))
                     << QPointF(xOf(at + 1), yOf(column.reservedBytes));
            ++at;
        }
        painter.setPen(colors.muted);
        painter.drawPolyline(reserved);
        painter.drawText(heading, Qt::AlignLeft, qs("— Reserved, up to " + formatMemory(most)));
    }
    if (capacityBytes_ == 0)
        return;
    const bool isInSight = capacityBytes_ <= topBytes_;
    painter.setPen(QPen(isInSight ? colors.removed : colors.muted, 1, Qt::DashLine));
    if (isInSight)
        painter.drawLine(QLineF(area().left(), yOf(capacityBytes_), area().right(), yOf(capacityBytes_)));
    painter.drawText(heading, Qt::AlignRight,
                     qs(concat(isInSight ? "╌ " : "↑ ", "Capacity ", formatMemory(capacityBytes_))));
}

void MemoryPlot::paintEvent(QPaintEvent* /*event*/) {
    const Colors& colors = theme().colors();
    QPainter painter(this);
    painter.fillRect(rect(), colors.canvas);
    if (!chart_)
        return;
    const MemoryChart& chart = *chart_;
    paintAxis(painter);
    paintSeries(painter, chart);
    paintLimits(painter, chart);
    const auto middleOf = [&](std::int64_t time) {
        return xOf(static_cast<double>(chart.columnAt(time)) + 0.5);
    };
    for (const std::int64_t time : marks_)
        painter.fillRect(QRectF(middleOf(time) - 1, area().bottom() + 1, 2, 5), colors.accent);
    if (!moment_)
        return;
    const QPointF top(middleOf(*moment_), yOf(chart.columns[chart.columnAt(*moment_)].bytes));
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(colors.text, hasFocus() ? 2 : 1));
    painter.setBrush(colors.base);
    painter.drawLine(top, QPointF(top.x(), area().bottom()));
    painter.drawEllipse(top, 3, 3);
}

void MemoryPlot::mousePressEvent(QMouseEvent* event) {
    mouseMoveEvent(event);
}

void MemoryPlot::mouseMoveEvent(QMouseEvent* event) {
    if (chart_ && event->buttons().testFlag(Qt::LeftButton))
        emit momentChosen(chart_->columns[columnAt(event->position().x())].time);
}

void MemoryPlot::keyPressEvent(QKeyEvent* event) {
    const int way = event->key() == Qt::Key_Right ? 1 : event->key() == Qt::Key_Left ? -1 : 0;
    if (!chart_ || way == 0)
        return QWidget::keyPressEvent(event);
    const auto count = static_cast<std::ptrdiff_t>(columns_);
    const std::ptrdiff_t stride = event->modifiers().testFlag(Qt::ShiftModifier) ? count / 20 + 1 : 1;
    const auto from = static_cast<std::ptrdiff_t>(moment_ ? chart_->columnAt(*moment_) : 0);
    emit momentChosen(chart_->columns[std::clamp<std::ptrdiff_t>(from + way * stride, 0, count - 1)].time);
}

bool MemoryPlot::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip || !chart_)
        return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const MemoryChart::Column& column = chart_->columns[columnAt(help->pos().x())];
    std::string text = formatMemory(column.bytes) + " in use";
    for (std::size_t series = column.parts.size(); series-- > 0;)
        if (column.parts[series] > 0)
            text += concat('\n', chart_->series[series].label, ": ", formatMemory(column.parts[series]));
    QToolTip::showText(help->globalPos(), plainTooltip(qs(text)));
    return true;
}

} // namespace fusescope::ui
