#include "ui/window/excerpt_pager.h"

#include "core/support/text.h"
#include "ui/model/plain_text.h"

#include <numeric>
#include <optional>

namespace fusescope::ui {

ExcerptPager::ExcerptPager(Selection& selection, Loader& loader, Banner& banner)
    : selection_(selection), loader_(loader), banner_(banner) {
    connect(&selection, &Selection::changed, this, &ExcerptPager::followCall);
    connect(&selection, &Selection::documentChanged, this, &ExcerptPager::tell);
}

bool ExcerptPager::canStep(int direction) const {
    const sessions::Excerpt* part = selection_.document() ? selection_.document()->excerpt() : nullptr;
    return part != nullptr && (direction < 0 ? part->from > part->wholeFrom : part->to < part->wholeTo);
}

void ExcerptPager::step(int direction) {
    const sessions::Excerpt& part = *selection_.document()->excerpt();
    const std::int64_t reach = part.to / 3 - part.from / 3 + 1;
    loader_.readOtherPart(selection_.document(), direction < 0 ? part.from - reach : part.to + reach, {});
}

void ExcerptPager::followCall() {
    const DocumentPtr& document = selection_.document();
    const sessions::Excerpt* part = document ? document->excerpt() : nullptr;
    if (part == nullptr || selection_.call() == 0)
        return;
    const run::Call& call = document->trace().calls[selection_.call()];
    if (call.start < part->from || call.end > part->to)
        loader_.readOtherPart(document, std::midpoint(call.start, call.end), {.call = selection_.call()});
}

void ExcerptPager::tell() {
    const DocumentPtr& document = selection_.document();
    const sessions::Excerpt* part = document ? document->excerpt() : nullptr;
    if (part == nullptr)
        return;
    const std::int64_t sampled = reports::StoredOverview(*part, document->run()).sampledEvents;
    banner_.tell(
        Banner::Tone::Info,
        qs(concat(sampled == 0
                      ? "Findings and calls are of the whole run."
                      : concat("Findings are of ", plural(sampled, "event"), " from the middle of the run."),
                  " The other panels have ", formatCount(document->trace().events.size()), " of its ",
                  plural(part->wholeEvents, "event"), ", from ", formatDuration(part->from), " on. ",
                  document->trace().calls.empty() ? "The Timeline menu reads earlier and later ones."
                                                  : "Choose a call to read those around it.")),
        "Read all", [this] { readAll(); });
}

void ExcerptPager::readAll() {
    banner_.hide();
    loader_.readOtherPart(selection_.document(), std::nullopt,
                          {.node = selection_.node(), .call = selection_.call()});
}

} // namespace fusescope::ui
