#include "ui/panels/ranks_strip.h"

#include "core/analysis/job/straggler.h"
#include "core/analysis/names/kernels.h"
#include "core/support/text.h"
#include "ui/model/plain_text.h"
#include "ui/widgets/theme.h"

#include <QMouseEvent>
#include <QPainter>

namespace fusescope::ui {

using analysis::Collectives;
using analysis::Part;
using analysis::RankLane;

namespace {

/// A broadcast may be over on one rank in less time than it takes on the last.
std::int64_t waitIn(const RankLane::Bar& bar, const Collectives::Match& match) {
    return std::max<std::int64_t>(bar.end - bar.start - match.movingNs(), 0);
}

} // namespace

RanksStrip::RanksStrip(Selection& selection) : TimeStrip(selection) {
    setAccessibleName("Ranks on one timeline");
}

void RanksStrip::clear() {
    lanes_.clear();
    matches_.clear();
    shown_ = nullptr;
    setLanes({}, 0);
}

void RanksStrip::showStep(DocumentPtr shown, const analysis::JobMap::Step& step,
                          const std::vector<std::size_t>& runs) {
    clear();
    shown_ = std::move(shown);
    const analysis::Job& job = *shown_->overview().job;
    origin_ = INT64_MAX;
    std::int64_t end = INT64_MIN;
    for (const std::size_t run : runs)
        if (const auto span = step.spans.find(run); span != step.spans.end()) {
            origin_ = std::min(origin_, span->second.first + shiftOf(job, run));
            end = std::max(end, span->second.second + shiftOf(job, run));
        }
    if (end < origin_)
        return;
    QStringList titles;
    for (const std::size_t run : runs) {
        lanes_.emplace_back(job, run, origin_, end);
        titles << qs(capitalized(analysis::rankName(job.runs[run])));
    }
    for (const Collectives::Match& match : job.collectives.matches) {
        const Collectives::Member& last = match.members[match.last];
        const std::int64_t ends = last.event->end() + job.collectives.ranks[last.rank].shiftNs;
        if (ends < origin_ || ends - match.movingNs() - match.waitNs > end)
            continue;
        for (const Collectives::Member& member : match.members)
            if (const std::size_t run = job.collectives.ranks[member.rank].run;
                std::ranges::count(runs, run) > 0)
                matches_[{run, member.event->event}] = &match;
    }
    setLanes(titles, static_cast<double>(end - origin_));
}

/// Collectives have the lower half of a lane, since they run beside the other work.
QRectF RanksStrip::rectOf(int laneNumber, const RankLane::Bar& bar) const {
    const QRectF whole =
        barOf(laneNumber, static_cast<double>(bar.start - origin_), static_cast<double>(bar.end - origin_));
    return bar.part == Part::Communication ? whole.adjusted(0, whole.height() / 2 + 1, 0, 0)
                                           : whole.adjusted(0, 0, 0, -whole.height() / 2);
}

void RanksStrip::paintLanes(QPainter& painter) {
    const QColor moving = QColor::fromRgb(wordsFor(Part::Communication).color);
    std::map<const Collectives::Match*, QPolygonF> across;
    painter.setRenderHint(QPainter::Antialiasing);
    for (int number = 0; const RankLane& own : lanes_) {
        for (const RankLane::Bar& bar : own.bars) {
            const QRectF place = rectOf(number, bar);
            if (place.width() <= 0)
                continue;
            const auto match =
                bar.part == Part::Communication ? matches_.find({own.run, bar.event}) : matches_.end();
            painter.fillRect(place, bar.part == Part::Communication
                                        ? blend(theme().colors().canvas, moving, 0.3)
                                        : QColor::fromRgb(wordsFor(bar.part).color));
            if (match == matches_.end())
                continue;
            const std::int64_t waitNs = waitIn(bar, *match->second);
            const QRectF moved =
                rectOf(number, {.start = bar.start + waitNs, .end = bar.end, .part = bar.part});
            painter.fillRect(moved, moving);
            paintLabel(painter, QRectF(place.topLeft(), moved.bottomLeft()),
                       "waits " + formatDuration(waitNs));
            across[match->second] << QPointF(moved.left(), place.top())
                                  << QPointF(moved.left(), place.bottom());
        }
        ++number;
    }
    painter.setPen(QPen(blend(theme().colors().canvas, theme().colors().text, 0.55), 1));
    for (const auto& entry : across)
        painter.drawPolyline(entry.second);
}

std::pair<int, const RankLane::Bar*> RanksStrip::barAt(QPointF point) const {
    for (int number = 0; const RankLane& own : lanes_) {
        for (const RankLane::Bar& bar : own.bars)
            if (rectOf(number, bar).adjusted(-1, 0, 1, 0).contains(point))
                return {number, &bar};
        ++number;
    }
    return {0, nullptr};
}

std::string RanksStrip::tooltipAt(QPointF point) const {
    const auto [number, bar] = barAt(point);
    if (bar == nullptr)
        return {};
    const analysis::Job& job = *shown_->overview().job;
    const auto found = matches_.find({lanes_[number].run, bar->event});
    if (found == matches_.end())
        return concat(analysis::shortKernelName(job.runs[lanes_[number].run].trace.names[bar->name]), ", ",
                      formatDuration(bar->end - bar->start));
    const Collectives::Match& match = *found->second;
    const Collectives::Row& row = job.collectives.rows[match.row];
    const Collectives::Member& last = match.members[match.last];
    const Collectives::Rank& late = job.collectives.ranks[last.rank];
    return concat(row.inWords(), row.bytes > 0 ? ": " + formatBytes(row.bytes) : "", "\nWaiting ",
                  formatDuration(waitIn(*bar, match)), ", and moving data ",
                  formatDuration(bar->end - bar->start - waitIn(*bar, match)), ".\n", capitalized(late.name),
                  " came last",
                  match.waitNs > 0 ? ". Meanwhile " + analysis::doingBetween(job.runs[late.run],
                                                                             last.event->start - match.waitNs,
                                                                             last.event->start)
                                                          .words
                                   : "",
                  '.');
}

void RanksStrip::mouseDoubleClickEvent(QMouseEvent* event) {
    const auto [number, bar] = barAt(event->position());
    if (bar == nullptr)
        return;
    const run::EventId chosen = bar->event;
    if (const std::size_t run = lanes_[number].run; run != selection().document()->runPosition())
        selection().setDocument(selection().document()->withRun(run));
    // The workspace first adapts to the other rank.
    QMetaObject::invokeMethod(
        this, [this, chosen] { selection().selectEvent(chosen); }, Qt::QueuedConnection);
}

} // namespace fusescope::ui
