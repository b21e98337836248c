#include "ui/timeline/track_chrome.h"

#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QPainter>

namespace fusescope::ui::tracks {
namespace {

QRect rangeRect(const Scene& scene, const TimeRange& range, int top, int height) {
    const QRect box = scene.rectOf(range.start, range.end, 0);
    return {box.left(), top, box.width(), height};
}

/// Arrows run between starts, and stop at the edge of the pinned rows when their slice is under them.
QPointF anchor(const Scene& scene, const Place& place) {
    const TrackLayout::Row& row = *scene.layout.rowOf(place.section);
    const int y = row.laneTop(place.depth) + laneHeight / 2;
    const double x = std::clamp(scene.axis.xOf(scene.index->at(place).start), -1e4, 1e4);
    return {x, row.pinned ? y : std::max<double>(y, scene.layout.pinnedBottom())};
}

void paintArrow(QPainter& painter, QPointF from, QPointF to) {
    const double bend = std::clamp(std::abs(to.x() - from.x()) / 2, 16.0, 80.0);
    QPainterPath path(from);
    path.cubicTo(from + QPointF(0, (to.y() - from.y()) * 0.6), to - QPointF(bend, 0), to - QPointF(4, 0));
    painter.strokePath(path, QPen(painter.brush(), 1.2));
    painter.drawEllipse(from, 2, 2);
    painter.drawPolygon(QPolygonF{to, to + QPointF(-6, -3.2), to + QPointF(-6, 3.2)});
}

} // namespace

QString counterText(const Section& section, float value) {
    const auto whole = static_cast<std::int64_t>(value);
    return qs(section.kind == Section::Kind::Memory ? formatMemory(whole) : formatCount(whole));
}

void paintBackground(QPainter& painter, const Scene& scene, const Ticks& ticks, QSize size) {
    const Colors& colors = theme().colors();
    painter.fillRect(0, 0, gutterWidth, size.height(), colors.base);
    painter.fillRect(gutterWidth, 0, size.width(), size.height(), colors.canvas);
    const QColor grid = blend(colors.canvas, colors.border, 0.45);
    for (const std::int64_t time : ticks.times)
        painter.fillRect(static_cast<int>(scene.axis.xOf(time)), 0, 1, size.height(), grid);
    painter.fillRect(gutterWidth - 1, 0, 1, size.height(), colors.border);
}

void paintRuler(QPainter& painter, const Scene& scene, const Ticks& ticks, int width) {
    const Colors& colors = theme().colors();
    painter.fillRect(0, 0, width, rulerHeight, colors.base);
    painter.fillRect(0, rulerHeight - 1, width, 1, colors.border);
    painter.setPen(colors.muted);
    if (ticks.origin != 0)
        painter.drawText(QRect(0, 0, gutterWidth - 8, rulerHeight), Qt::AlignRight | Qt::AlignVCenter,
                         qs(exactDuration(ticks.origin)));
    for (const std::int64_t time : ticks.times) {
        const int x = static_cast<int>(scene.axis.xOf(time));
        painter.fillRect(x, 5, 1, rulerHeight - 5, colors.border);
        painter.drawText(QRect(x + 4, 0, 120, rulerHeight), Qt::AlignVCenter,
                         (ticks.origin != 0 ? "+" : "") + qs(exactDuration(time - ticks.origin)));
    }
    if (!scene.range || !scene.axis.shows(scene.range->start, scene.range->end))
        return;
    const QRect span =
        rangeRect(scene, *scene.range, 0, rulerHeight - 1) & QRect(gutterWidth, 0, width, rulerHeight);
    const QString length = qs(exactDuration(scene.range->end - scene.range->start));
    QRect tag(0, 2, painter.fontMetrics().horizontalAdvance(length) + 12, rulerHeight - 5);
    tag.moveLeft(std::max(gutterWidth, std::min(span.center().x() - tag.width() / 2, width - tag.width())));
    painter.fillRect(span, colors.related);
    painter.fillRect(tag, colors.accent);
    painter.setPen(colors.base);
    painter.drawText(tag, Qt::AlignCenter, length);
}

void paintHeader(QPainter& painter, const Scene& scene, const TrackLayout::Row& row, int visibleTop) {
    static const QIcon open = Theme::icon("down", &Colors::muted);
    static const QIcon closed = Theme::icon("right", &Colors::muted);
    static const QIcon pin = Theme::icon("pin", &Colors::muted);
    static const QIcon pinned = Theme::icon("pin", &Colors::accent);
    const Colors& colors = theme().colors();
    const Section& section = scene.index->sections()[row.section];
    const bool hovered = scene.hoveredHeader == row.section;
    const int bottom = row.top + row.height;
    if (hovered)
        painter.fillRect(0, row.top, gutterWidth - 1, row.height, colors.raised);
    painter.fillRect(0, bottom - 1, gutterWidth + scene.axis.width(), 1,
                     row.pinned && bottom == scene.layout.pinnedBottom() ? colors.edge : colors.border);

    const int top = std::min(visibleTop, bottom - laneHeight - 2 * sectionPadding) + sectionPadding;
    if (row.collapsible)
        (row.collapsed ? closed : open).paint(&painter, QRect(4, top + 3, 12, 12));
    if (row.pinned || hovered)
        (row.pinned ? pinned : pin).paint(&painter, Scene::pinRect(row).adjusted(2, 2, -2, -2));
    const QFontMetrics metrics = painter.fontMetrics();
    QRect line(19, top, gutterWidth - 19 - (row.pinned || hovered ? 20 : 4), laneHeight);
    painter.setPen(colors.text);
    painter.drawText(line, Qt::AlignVCenter, qs(section.title));

    painter.setPen(colors.muted);
    const auto note = [&](const QRect& box, QString text) {
        // Threads differ in the last digits of their numbers.
        if (text.startsWith("thread ", Qt::CaseInsensitive) && metrics.horizontalAdvance(text) > box.width())
            text = text.section(' ', 1);
        painter.drawText(box, Qt::AlignVCenter, metrics.elidedText(text, Qt::ElideRight, box.width()));
    };
    const QRect second = line.translated(0, laneHeight - 3);
    const bool twoLines = second.bottom() < bottom;
    line.setLeft(line.left() + metrics.horizontalAdvance(qs(section.title)) + 6);
    const QString place = qs(section.place).simplified();
    if (section.isCounter() && twoLines)
        note(second, "peak " + counterText(section, section.counter.peak()));
    note(twoLines && !section.isCounter() && metrics.horizontalAdvance(place) > line.width() ? second : line,
         place);
    if (section.tooDeep > 0)
        note(second.translated(0, laneHeight),
             qs(formatCount(static_cast<std::int64_t>(section.tooDeep)) + " too deep to show"));
}

void paintCounter(QPainter& painter, const Scene& scene, const TrackLayout::Row& row) {
    constexpr int columnWidth = 2;
    const Section& section = scene.index->sections()[row.section];
    const QColor line = barColor(section.kind == Section::Kind::Memory ? Style::Copy : Style::FirstKernel);
    const QColor area = blend(theme().colors().canvas, line, 0.3);
    const int floor = row.top + row.height - 1;
    const float scale = static_cast<float>(row.height - 5) / std::max(1.0F, section.counter.peak());
    const int columns = scene.axis.width() / columnWidth + 1;
    const std::vector<float> values =
        section.counter.maxima(scene.axis.from(), columnWidth * scene.axis.nsPerPixel(), columns);
    const auto heightAt = [&](int column) { return static_cast<int>(std::ceil(values[column] * scale)); };
    for (int first = 0, last = 0; first < columns; first = last) {
        const int height = heightAt(first);
        while (last < columns && heightAt(last) == height)
            ++last;
        const QRect box(gutterWidth + first * columnWidth, floor - height, (last - first) * columnWidth,
                        height);
        if (height > 0) {
            painter.fillRect(box, area);
            painter.fillRect(box.left(), box.top(), box.width(), 1, line);
        }
    }
}

void paintOverlays(QPainter& painter, const Scene& scene, QSize size) {
    const Colors& colors = theme().colors();
    if (scene.range) {
        const QRect span = rangeRect(scene, *scene.range, 0, size.height());
        QColor wash = colors.accent;
        wash.setAlpha(28);
        painter.fillRect(span, wash);
        for (const int x : {span.left(), span.right()})
            painter.fillRect(x, 0, 1, size.height(), colors.accent);
    }
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(colors.text);
    for (const Arrow& arrow : scene.arrows) {
        const std::int64_t tail = scene.index->at(arrow.from).start;
        const std::int64_t head = scene.index->at(arrow.to).start;
        if (scene.axis.shows(std::min(tail, head), std::max(tail, head)))
            paintArrow(painter, anchor(scene, arrow.from), anchor(scene, arrow.to));
    }
    if (scene.selected) {
        const QRect box = scene.rectOf(*scene.selected);
        if (scene.layout.rowOf(scene.selected->section)->pinned || box.top() >= scene.layout.pinnedBottom()) {
            painter.setPen(QPen(colors.text, 2));
            painter.setBrush(Qt::NoBrush);
            painter.drawRoundedRect(box, 2, 2);
        }
    }
    painter.setRenderHint(QPainter::Antialiasing, false);
}

} // namespace fusescope::ui::tracks
