#include "ui/timeline/track_view.h"

#include "core/analysis/facts/what_if.h"
#include "ui/model/plain_text.h"
#include "ui/timeline/queries.h"
#include "ui/widgets/theme.h"

#include <QPainter>
#include <QScrollBar>

namespace fusescope::ui::tracks {

using namespace run;

TrackView::TrackView(Selection& selection, QWidget* parent)
    : QAbstractScrollArea(parent), selection_(selection) {
    setAccessibleName("Timeline tracks");
    setFrameShape(NoFrame);
    setFocusPolicy(Qt::StrongFocus);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
    verticalScrollBar()->setSingleStep(laneHeight);
    viewport()->setMouseTracking(true);
    viewport()->setAttribute(Qt::WA_OpaquePaintEvent);
    connect(&selection, &Selection::documentChanged, this, &TrackView::openDocument);
    connect(&selection, &Selection::changed, this, &TrackView::follow);
    connect(&theme(), &Theme::changed, viewport(), qOverload<>(&QWidget::update));
    openDocument();
}

QRect TrackView::rectOf(EventId event) const {
    const auto place = scene_.index ? scene_.index->find(event) : std::nullopt;
    if (!place)
        return {};
    const TrackLayout::Row& row = *scene_.layout.rowOf(place->section);
    const QPoint corner(gutterWidth, row.pinned ? rulerHeight : scene_.layout.pinnedBottom());
    const QRect shown = scene_.rectOf(*place) & QRect(corner, viewport()->rect().bottomRight());
    return place->depth < row.lanes && !shown.isEmpty() ? shown : QRect();
}

void TrackView::reveal(EventId event) {
    const auto place = scene_.index ? scene_.index->find(event) : std::nullopt;
    if (!place || scene_.isTooWide)
        return scene_.index ? goToUnread(event) : void();
    TimeAxis& axis = scene_.axis;
    const Event& shown = scene_.document->trace().events[event];
    if (!axis.shows(shown.start, shown.end) && shown.call != 0) {
        const TimeRange call = extentOf(*scene_.document, shown.call);
        if (!axis.shows(call.start, call.end))
            axis.fit(call.start, call.end);
    }
    const auto length = static_cast<double>(shown.durationNs());
    const bool tooNarrow = length > 0 && length < 4 * axis.nsPerPixel();
    if (tooNarrow || !axis.shows(shown.start, shown.end)) {
        const double span = tooNarrow ? length * 20 : std::max(axis.span(), length * 1.2);
        axis.show(static_cast<double>(shown.start) + (length - span) / 2, span);
    }

    if (place->depth >= scene_.layout.rowOf(place->section)->lanes) {
        scene_.layout.toggleCollapsed(place->section);
        changeLayout();
    }
    const TrackLayout::Row& row = *scene_.layout.rowOf(place->section);
    const int above = row.laneTop(place->depth) - sectionPadding - scene_.layout.pinnedBottom();
    const int below = row.laneTop(place->depth) + laneHeight + sectionPadding - viewport()->height();
    if (!row.pinned)
        verticalScrollBar()->setValue(verticalScrollBar()->value() +
                                      (above < 0 ? above : std::max(0, below)));
    changeView();
}

void TrackView::showTime(double from, double span) {
    scene_.axis.show(from, span);
    changeView();
}

void TrackView::fitAll() {
    if (scene_.index)
        fit(scene_.index->start(), scene_.index->end());
}

void TrackView::fitSelection() {
    if (!scene_.index)
        return;
    const Trace& trace = scene_.document->trace();
    if (const auto& range = selection_.range())
        return fit(range->start, range->end);
    if (const EventId id = selection_.eventId() != 0 ? selection_.eventId() : nearestRelated()) {
        TimeRange extent{trace.events[id].start, trace.events[id].end};
        if (selection_.eventId() != 0)
            for (const Arrow& arrow : scene_.arrows)
                extent.end = std::max(extent.end, scene_.index->at(arrow.to).end);
        reveal(id);
        return fit(extent.start, extent.end);
    }
    if (const auto& kinds = scene_.document->overview().steps.kinds;
        selection_.call() == 0 && !kinds.empty()) {
        const Step& step = trace.steps[kinds.front().typical];
        return fit(step.start, std::max(step.end, step.finish));
    }
    if (const CallId call = selection_.call() != 0 ? selection_.call() : typicalCall(trace)) {
        const TimeRange extent = extentOf(*scene_.document, call);
        return fit(extent.start, extent.end);
    }
    fitAll();
}

void TrackView::search(const QString& text) {
    query_ = text.trimmed();
    part_.reset();
    path_.reset();
    markMatches();
}

std::optional<PathOfStep> TrackView::pathInView() const {
    if (!scene_.document)
        return std::nullopt;
    const analysis::Breakdown& breakdown = scene_.document->overview().breakdown;
    const std::optional<TimeRange>& range = selection_.range();
    const auto chosen = std::ranges::find_if(breakdown.steps, [&](const analysis::Breakdown::Step& step) {
        return step.step != 0 ? range && std::midpoint(range->start, range->end) < step.end
                              : step.call == selection_.call();
    });
    const std::size_t step = chosen != breakdown.steps.end()
                                 ? chosen - breakdown.steps.begin() + 1
                                 : analysis::usualStepIn(scene_.document->run(), breakdown);
    return analysis::hasCriticalPath(scene_.document->run(), breakdown, step)
               ? std::optional(PathOfStep{step})
               : std::nullopt;
}

void TrackView::showCriticalPath(bool isShown) {
    part_.reset();
    path_ = isShown ? pathInView() : std::nullopt;
    markMatches();
    if (path_ && path_->step == 0) {
        fitAll();
    } else if (path_) {
        const analysis::Breakdown::Step& step = scene_.document->overview().breakdown.steps[path_->step - 1];
        const std::int64_t end = step.step != 0 ? step.end : extentOf(*scene_.document, step.call).end;
        const auto span = static_cast<double>(end - step.start);
        showTime(static_cast<double>(step.start) - span / 50, span * 1.04);
    }
}

void TrackView::highlight(const PartOfTime& part) {
    part_ = part;
    path_.reset();
    markMatches();
    if (!scene_.index || selection_.call() != 0)
        return;
    // All of a long run is too much to mark, so it goes to the clearest example.
    const auto& devices = scene_.document->overview().breakdown.devices;
    const auto device = std::ranges::find(devices, part.device, &analysis::Breakdown::Device::index);
    if (scene_.index->activity() != nullptr && device != devices.end())
        reveal(device->longest.at(static_cast<std::size_t>(part.part)));
    else
        fitAll();
}

void TrackView::markMatches() {
    const auto show = [this](Matches matches) {
        scene_.matches = std::move(matches.marks);
        scene_.allMatches = matches.inWholeRun;
        scene_.searching = scene_.index && (part_ || path_ || !query_.isEmpty());
        pathSummary_ = qs(matches.summary);
        viewport()->update();
        emit matchesChanged();
    };
    searching_.cancel();
    if (!scene_.index || (query_.isEmpty() && !part_ && !path_))
        return show({});
    searching_.start(
        isSmall(*scene_.document),
        [document = scene_.document, index = scene_.index, query = query_, part = part_, path = path_] {
            return path   ? findMatches(*document, *index, *path)
                   : part ? findMatches(*document, *index, *part)
                          : findMatches(*document, *index, query);
        },
        show);
}

void TrackView::selectNextMatch(bool forwards) {
    if (scene_.allMatches.value_or(scene_.matches.count()) == 0)
        return;
    const EventId current = selection_.eventId();
    const auto time = current != 0
                          ? scene_.document->trace().events[current].start
                          : static_cast<std::int64_t>(forwards ? scene_.axis.from() : scene_.axis.to());
    const auto select = [this](EventId next) {
        selection_.selectEvent(next);
        reveal(next);
    };
    if (!scene_.allMatches)
        return select(scene_.matches.next(time, current, forwards));
    finding_.start(
        false,
        [document = scene_.document, query = query_, time, current, forwards] {
            return findNextMatch(*document, query, time, current, forwards);
        },
        select);
}

void TrackView::paintEvent(QPaintEvent*) {
    QPainter painter(viewport());
    painter.setFont(nameFont(-1));
    if (!scene_.layout.rows().empty())
        return painter_.paint(painter, scene_, viewport()->size());
    painter.fillRect(viewport()->rect(), theme().colors().canvas);
    painter.setFont(Theme::font());
    painter.setPen(theme().colors().muted);
    painter.drawText(viewport()->rect(), Qt::AlignCenter,
                     indexing_.isBusy() ? "Arranging the events…" : "There are no times to show.");
}

void TrackView::resizeEvent(QResizeEvent*) {
    scene_.axis.setPixels(gutterWidth, viewport()->width() - gutterWidth);
    changeLayout();
}

void TrackView::scrollContentsBy(int, int) {
    scene_.layout.scrollTo(verticalScrollBar()->value());
    viewport()->update();
}

void TrackView::openDocument() {
    for (LatestJob* job : {&indexing_, &relating_, &searching_, &finding_})
        job->cancel();
    scene_ = {.document = selection_.document(), .axis = scene_.axis};
    painter_.forgetLabels();
    drag_ = Drag::None;
    toReveal_ = 0;
    changeLayout();
    changeView();
    search(query_);
    if (!scene_.document)
        return;
    pages_ = scene_.document->trace().isLong() ? scene_.document->trace().events.stretches()
                                               : std::vector<Stretch>();
    indexing_.start(
        isSmall(*scene_.document),
        [document = scene_.document] {
            return std::shared_ptr<const TrackIndex>(document, &document->index<TrackIndex>());
        },
        [this](const std::shared_ptr<const TrackIndex>& index) {
            scene_.index = index;
            scene_.layout.reset(index.get());
            scene_.axis.setBounds(index->start(), index->end());
            changeLayout();
            fitSelection();
            follow(Selection::Node | Selection::Event);
            markMatches();
        });
}

void TrackView::follow(Selection::Changes what) {
    if (!scene_.index)
        return;
    const EventId event = selection_.eventId();
    scene_.range = selection_.range();
    scene_.selected = scene_.index->find(event);
    if (event != 0 && what.testFlag(Selection::Event) && !clicking_) {
        reveal(event);
    } else if (event == 0 && what.testFlag(Selection::Call) && selection_.call() != 0 && !clicking_) {
        const TimeRange call = extentOf(*scene_.document, selection_.call());
        fit(call.start, call.end);
    }
    if (what & (Selection::Node | Selection::Event | Selection::Call))
        markRelated(event == 0 && what.testFlag(Selection::Node));
    viewport()->update();
}

void TrackView::markRelated(bool bringIntoView) {
    relating_.cancel();
    scene_.arrows.clear();
    if (selection_.node() == 0 && selection_.eventId() == 0) {
        scene_.related = {};
        return;
    }
    const auto viewStart = static_cast<std::int64_t>(scene_.axis.from());
    relating_.start(
        isSmall(*scene_.document),
        [document = scene_.document, index = scene_.index, nodes = selection_.related(),
         event = selection_.eventId(),
         viewStart] { return findRelated(*document, *index, nodes, event, viewStart); },
        [this, bringIntoView](Related related) {
            scene_.related = std::move(related.marks);
            scene_.arrows = std::move(related.arrows);
            viewport()->update();
            if (bringIntoView && scene_.related.count() == 0 && scene_.index->activity() != nullptr)
                return reveal(findEventOf(*scene_.document, selection_.related()));
            if (bringIntoView && scene_.related.count() > 0 &&
                !scene_.related.anyWithin(scene_.axis.from(), scene_.axis.to())) {
                reveal(nearestRelated());
                markRelated(false);
            }
        });
}

EventId TrackView::nearestRelated() const {
    const Trace& trace = scene_.document->trace();
    const double middle = scene_.axis.timeAt(gutterWidth + scene_.axis.width() / 2.0);
    const auto distance = [&](EventId id) {
        return std::abs(static_cast<double>(trace.events[id].start) - middle);
    };
    EventId nearest = 0;
    for (const bool forwards : {true, false}) {
        const EventId id = scene_.related.next(static_cast<std::int64_t>(middle), 0, forwards);
        nearest = id != 0 && (nearest == 0 || distance(id) < distance(nearest)) ? id : nearest;
    }
    // The node's own event rather than an op or a kernel of it.
    while (nearest != 0 && trace.events[nearest].parent != 0 &&
           trace.events[trace.events[nearest].parent].node == trace.events[nearest].node)
        nearest = trace.events[nearest].parent;
    return nearest;
}

void TrackView::fit(std::int64_t start, std::int64_t end) {
    scene_.axis.fit(start, end);
    changeView();
}

void TrackView::changeView() {
    loadDetail();
    viewport()->update();
    emit viewChanged();
}

void TrackView::changeLayout() {
    verticalScrollBar()->setPageStep(viewport()->height());
    verticalScrollBar()->setRange(0, std::max(0, scene_.layout.height() - viewport()->height()));
    scrollContentsBy(0, 0);
}

} // namespace fusescope::ui::tracks
