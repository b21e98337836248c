// How TrackView follows the view through a long run, of which it holds the events of one range at a time.

#include "ui/timeline/queries.h"
#include "ui/timeline/track_view.h"

namespace fusescope::ui::tracks {
namespace {

/// The first can be read between two turns of the wheel, and the second still takes little memory.
constexpr double usualDetailEvents = 60'000;
constexpr double mostDetailEvents = 400'000;

} // namespace

void TrackView::loadDetail() {
    if (!scene_.index || scene_.index->activity() == nullptr)
        return;
    const auto within = [&](double time) {
        return std::llround(std::clamp(time, static_cast<double>(scene_.index->start()),
                                       static_cast<double>(scene_.index->end())));
    };
    const Detail view{within(scene_.axis.from()), within(scene_.axis.to())};
    const auto covers = [&](const Detail& detail) {
        return detail.from <= view.from && view.to <= detail.to;
    };
    scene_.isTooWide = false;
    if (covers(scene_.index->detail()))
        return indexing_.cancel();
    if (indexing_.isBusy() && covers(loading_))
        return;
    const std::optional<Detail> wanted = detailAround(pages_, view, usualDetailEvents, mostDetailEvents);
    scene_.isTooWide = !wanted;
    if (!wanted)
        return indexing_.cancel();
    loading_ = *wanted;
    indexing_.start(
        false,
        [document = scene_.document, detail = loading_] {
            // The index points into the document, and so keeps it.
            return std::shared_ptr<const TrackIndex>(new TrackIndex(document->run(), detail),
                                                     [document](const TrackIndex* index) { delete index; });
        },
        [this](std::shared_ptr<const TrackIndex> index) { changeDetail(std::move(index)); });
}

void TrackView::changeDetail(std::shared_ptr<const TrackIndex> index) {
    relating_.cancel();
    scene_.related = scene_.matches = {};
    scene_.arrows.clear();
    scene_.layout.changeDetail(index.get());
    scene_.index = std::move(index);
    scene_.selected = scene_.index->find(selection_.eventId());
    changeLayout();
    if (const run::EventId event = std::exchange(toReveal_, 0); scene_.index->find(event))
        reveal(event);
    markRelated(false);
    markMatches();
    changeView();
}

void TrackView::goToUnread(run::EventId id) {
    const run::Trace& trace = scene_.document->trace();
    if (!trace.events.has(id) || scene_.index->activity() == nullptr)
        return;
    const run::Event event = trace.events[id];
    const auto isReadable = [&](const TimeRange& range) {
        return detailAround(pages_, {range.start, range.end}, 0, mostDetailEvents / 2).has_value();
    };
    // Its call, or else the event with some room, or else its beginning.
    TimeRange range = event.call != 0 ? extentOf(*scene_.document, event.call) : TimeRange();
    if (event.call == 0 || !isReadable(range))
        range = {event.start - 2 * event.durationNs() - 1000, event.end + 2 * event.durationNs() + 1000};
    for (std::int64_t half = range.end - event.start; !isReadable(range) && half > 0; half /= 2)
        range = {event.start - half / 4, event.start + half};
    fit(range.start, range.end);
    toReveal_ = indexing_.isBusy() ? id : 0;
    if (toReveal_ == 0 && !scene_.isTooWide && scene_.index->find(id))
        reveal(id);
}

} // namespace fusescope::ui::tracks
