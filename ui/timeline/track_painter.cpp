#include "ui/timeline/track_painter.h"

#include "core/ir/kinds.h"
#include "ui/timeline/event_text.h"
#include "ui/timeline/track_chrome.h"
#include "ui/widgets/theme.h"

#include <QPainter>

namespace fusescope::ui::tracks {
namespace {

constexpr double grainPixels = 2;
constexpr int narrowestBox = 6;
constexpr int narrowestLabel = 28;

std::optional<Role> roleOf(Style style) {
    switch (style) {
    case Style::Guard:
        return Role::Guard;
    case Style::Fallback:
        return Role::Fallback;
    case Style::Group:
        return Role::Group;
    case Style::Profile:
        return Role::Profile;
    default:
        return std::nullopt;
    }
}

bool isGpuWork(Style style) {
    return style == Style::Copy || style >= Style::FirstKernel;
}

} // namespace

QFont nameFont(double larger) {
    QFont font = Theme::font();
    font.setPointSizeF(font.pointSizeF() + larger);
    font.setStyleStrategy(QFont::PreferNoShaping);
    return font;
}

QColor barColor(Style style) {
    // Blues and greys: the other hues belong to guards, fallbacks, groups and profile nodes.
    constexpr std::array<QRgb, 2 * shades> shaded{0x7c8fb3, 0x6f9bb0, 0x8f93b8, 0x8a9aa8,
                                                  0x3b82f6, 0x22a3d6, 0x6470e8, 0x4f93c9};
    if (const auto role = roleOf(style))
        return theme().colors(*role).stroke;
    switch (style) {
    case Style::Phase:
        return theme().colors().compile;
    case Style::Call:
    case Style::Recording:
        return theme().colors().edge;
    case Style::Node:
        return theme().colors(Role::Op).stroke;
    case Style::Api:
        return QColor(0xb08968);
    case Style::Copy:
        return QColor(0xd667b8);
    case Style::Range:
        return QColor(0x8fa35a);
    default:
        return QColor(shaded.at(static_cast<std::size_t>(style) - static_cast<std::size_t>(Style::FirstOp)));
    }
}

QRect Scene::rectOf(std::int64_t start, std::int64_t end, int top) const {
    const auto pixel = [&](std::int64_t time) {
        return static_cast<int>(
            std::clamp(axis.xOf(time), axis.left() - 20.0, axis.left() + axis.width() + 20.0));
    };
    const int left = pixel(start);
    return {left, top + 1, std::max(1, pixel(end) - left), laneHeight - 1};
}

QRect Scene::rectOf(const Place& place) const {
    const Slice& slice = index->at(place);
    return rectOf(slice.start, slice.end, layout.rowOf(place.section)->laneTop(place.depth));
}

QRect Scene::pinRect(const TrackLayout::Row& row) {
    return {gutterWidth - 20, row.top + sectionPadding, laneHeight, laneHeight};
}

void TrackPainter::paint(QPainter& painter, const Scene& scene, QSize size) {
    chooseLooks();
    const Ticks ticks = scene.axis.ticks(90);
    paintBackground(painter, scene, ticks, size);
    const int pinnedBottom = scene.layout.pinnedBottom();
    for (const TrackLayout::Row& row : scene.layout.rows()) {
        const int top = row.pinned ? row.top : std::max(row.top, pinnedBottom);
        const int bottom = std::min(row.top + row.height, size.height());
        if (top >= bottom)
            continue;
        painter.setClipRect(0, top, size.width(), bottom - top);
        paintHeader(painter, scene, row, top);
        painter.setClipRect(gutterWidth, top, size.width(), bottom - top);
        paintRow(painter, scene, row);
    }
    painter.setClipRect(gutterWidth, rulerHeight, size.width(), size.height());
    paintOverlays(painter, scene, size);
    painter.setClipping(false);
    paintRuler(painter, scene, ticks, size.width());
    if (scene.isTooWide) {
        painter.setPen(theme().colors().muted);
        painter.drawText(QRect(gutterWidth, 0, size.width() - gutterWidth - 8, size.height() - 4),
                         Qt::AlignRight | Qt::AlignBottom,
                         "Bars show how busy each track is. Zoom in for the events.");
    }
}

void TrackPainter::chooseLooks() {
    const Colors& colors = theme().colors();
    for (std::size_t i = 0; i < looks_[0].size(); ++i) {
        const auto style = static_cast<Style>(i);
        const QColor bar = barColor(style);
        const bool faint = style == Style::Call || style == Style::Node;
        const QColor fill = blend(colors.base, bar, faint ? 0.2 : style >= Style::FirstKernel ? 0.42 : 0.32);
        looks_[static_cast<int>(Tone::Plain)][i] = {fill, blend(colors.base, bar, faint ? 0.65 : 0.85),
                                                    colors.text};
        looks_[static_cast<int>(Tone::Dimmed)][i] = {blend(colors.canvas, fill, 0.4),
                                                     blend(colors.canvas, bar, 0.22), colors.edge};
        const QColor lit = roleOf(style) ? blend(bar, colors.text, 0.15) : colors.accent;
        looks_[static_cast<int>(Tone::Lit)][i] = {lit, lit, colors.base};
    }
}

void TrackPainter::paintRow(QPainter& painter, const Scene& scene, const TrackLayout::Row& row) {
    const Section& section = scene.index->sections()[row.section];
    if (section.isCounter())
        return paintCounter(painter, scene, row);
    if (section.activity != nullptr)
        paintActivity(painter, scene, row);
    const QRect visible = painter.clipBoundingRect().toRect();
    const Marks& marks = scene.searching ? scene.matches : scene.related;
    for (int depth = 0; depth < section.lanes(); ++depth) {
        const int top = row.laneTop(depth);
        if (top > visible.bottom() || top + laneHeight < visible.top())
            continue;
        // Beside the bars of a wide view, the few events that were read would look like a change in the run.
        if (scene.isTooWide && (section.kind != Section::Kind::Calls || depth > 0))
            break;
        if (depth < row.lanes || section.kind == Section::Kind::Calls)
            paintLane(painter, scene, section.laneAt(depth, grainPixels * scene.axis.nsPerPixel()), top,
                      scene.searching ? Tone::Dimmed : Tone::Plain);
        if (marks.count() > 0)
            paintLane(painter, scene, marks.lane(row.section, depth), top, Tone::Lit);
    }
}

/// Where a long run's events are not read, a bar for each pixel is as high as the track is busy.
void TrackPainter::paintActivity(QPainter& painter, const Scene& scene, const TrackLayout::Row& row) {
    using run::EventKind;
    const analysis::Activity& run = *scene.index->activity();
    const analysis::Activity::Lane& lane = *scene.index->sections()[row.section].activity;
    const Style style = lane.kind == EventKind::Kernel  ? Style::FirstKernel
                        : lane.kind == EventKind::Api   ? Style::Api
                        : lane.kind == EventKind::Range ? Style::Range
                        : lane.kind == EventKind::Node  ? Style::Node
                                                        : Style::FirstOp;
    const QColor color = looks_[static_cast<int>(scene.searching ? Tone::Dimmed : Tone::Plain)]
                               [static_cast<std::size_t>(style)]
                                   .bar;
    const auto binAt = [&](int x) {
        return (scene.axis.timeAt(x) - static_cast<double>(run.start)) / static_cast<double>(run.binNs);
    };
    const int room = row.lanes * laneHeight - 1;
    for (int x = scene.axis.left(); x < scene.axis.left() + scene.axis.width(); ++x) {
        const std::int64_t time = std::llround(scene.axis.timeAt(x));
        const int height =
            static_cast<int>(std::ceil(lane.shareBetween(binAt(x), binAt(x + 1)) * static_cast<float>(room)));
        if (scene.isTooWide || !scene.index->detail().reaches(time, time))
            painter.fillRect(x, row.laneTop(0) + 1 + room - height, 1, height, color);
    }
}

void TrackPainter::paintLane(QPainter& painter, const Scene& scene, const Lane& lane, int top, Tone tone) {
    const auto& looks = looks_[static_cast<int>(tone)];
    QRect run; // Narrow blocks of one style that touch are filled at once.
    Style runStyle = Style::Call;
    const auto fillRun = [&] {
        if (!run.isNull())
            painter.fillRect(run, looks[static_cast<std::size_t>(runStyle)].bar);
    };
    const TimeAxis& axis = scene.axis;
    lane.forEachBlock(axis.from(), axis.to(), grainPixels * axis.nsPerPixel(),
                      [&](const Slice& first, const Slice& last) {
                          QRect box = scene.rectOf(first.start, last.end, top);
                          // A strip, so that it can lie on the phase that it interrupts.
                          if (first.style == Style::Recording && tone == Tone::Plain) {
                              box.setTop(box.bottom() - 2);
                              return painter.fillRect(box, looks[static_cast<std::size_t>(first.style)].bar);
                          }
                          if (&first == &last && first.start == first.end && isGpuWork(first.style))
                              return paintInstant(painter, scene, lane, first, box, tone);
                          if (&first == &last && box.width() >= narrowestBox)
                              return paintSlice(painter, scene, first, box, tone);
                          if (&first != &last || tone == Tone::Lit)
                              box.setWidth(std::max(box.width(), static_cast<int>(grainPixels)));
                          if (!run.isNull() && first.style == runStyle && box.left() <= run.right() + 1)
                              return run.setRight(std::max(run.right(), box.right()));
                          fillRun();
                          run = box;
                          runStyle = first.style;
                      });
    fillRun();
}

void TrackPainter::paintSlice(QPainter& painter, const Scene& scene, const Slice& slice, const QRect& box,
                              Tone tone) {
    const Look& look = looks_[static_cast<int>(tone)][static_cast<std::size_t>(slice.style)];
    const auto role = roleOf(slice.style);
    const bool shaped = role && box.width() >= laneHeight;
    if (shaped) {
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(look.bar);
        painter.setBrush(look.fill);
        painter.drawPath(Theme::shape(*role, QRectF(box).adjusted(0.5, 0.5, -1.5, -0.5)));
        painter.setRenderHint(QPainter::Antialiasing, false);
    } else {
        painter.fillRect(box.adjusted(1, 0, -1, 0), look.fill);
        painter.fillRect(box.left(), box.top(), 1, box.height(), look.bar);
    }
    const int left = std::max(box.left(), gutterWidth) + (shaped ? 8 : 4);
    const int room = std::min(box.right(), gutterWidth + scene.axis.width()) - left - (shaped ? 5 : 1);
    if (room < narrowestLabel)
        return;
    const QStaticText& text = label(painter, scene, slice, room);
    painter.setPen(look.text);
    painter.drawStaticText(left, box.top() + (box.height() - static_cast<int>(text.size().height())) / 2,
                           text);
}

/// Preview's kernels have no length. Each is a tick, with its name in the room before the next.
void TrackPainter::paintInstant(QPainter& painter, const Scene& scene, const Lane& lane, const Slice& slice,
                                const QRect& box, Tone tone) {
    const Look& look = looks_[static_cast<int>(tone)][static_cast<std::size_t>(slice.style)];
    painter.fillRect(box.left() - 1, box.top(), 3, box.height(), look.bar);
    const std::size_t next = lane.firstReaching(static_cast<double>(slice.end) + 1);
    const int right = gutterWidth + scene.axis.width();
    const int room =
        (next < lane.size() ? std::min(scene.rectOf(lane[next].start, 0, 0).left(), right) : right) -
        box.left() - 8;
    if (room < narrowestLabel || tone == Tone::Lit)
        return;
    const QStaticText& text = label(painter, scene, slice, room);
    painter.setPen(look.text);
    painter.drawStaticText(box.left() + 5,
                           box.top() + (box.height() - static_cast<int>(text.size().height())) / 2, text);
}

const QStaticText& TrackPainter::label(const QPainter& painter, const Scene& scene, const Slice& slice,
                                       int room) {
    // Laying text out costs more than all else, so it is kept for each name and step of width.
    const int width = room < 120 ? room / 7 * 7 : std::min(room / 40 * 40, 800);
    const std::optional<run::Event> event =
        slice.style == Style::Call ? std::nullopt : std::optional(scene.document->trace().events[slice.id]);
    const bool byNode = event && event->kind == run::EventKind::Node && event->node != 0;
    const auto subject = static_cast<quint64>(!event ? slice.id : byNode ? event->node : event->name);
    const quint64 kind = event ? static_cast<quint64>(event->kind) * 2 + (byNode ? 1 : 0) : 0;
    if (labels_.size() > 20'000)
        labels_.clear();
    QStaticText& text = labels_[subject << 24U | kind << 16U | static_cast<quint64>(width)];
    if (text.textFormat() != Qt::PlainText) {
        QString whole = event ? eventLabel(*scene.document, *event) : QString("Call %1").arg(slice.id);
        const QFontMetrics metrics = painter.fontMetrics();
        if (ir::isBuiltIn(whole.toStdString()) && metrics.horizontalAdvance(whole) > width)
            whole.remove(0, whole.indexOf("::") + 2);
        text.setTextFormat(Qt::PlainText);
        text.setText(metrics.elidedText(whole, Qt::ElideRight, width));
        text.prepare({}, painter.font());
    }
    return text;
}

} // namespace fusescope::ui::tracks
