#include "ui/timeline/queries.h"

#include "core/analysis/facts/what_if.h"
#include "core/analysis/sums/scope.h"
#include "core/support/text.h"
#include "ui/model/plain_text.h"

namespace fusescope::ui::tracks {

using namespace run;

namespace {

bool descendsFrom(const Trace& trace, EventId event, EventId ancestor) {
    while (event > ancestor)
        event = trace.events[event].parent;
    return event == ancestor;
}

std::vector<bool> namesContaining(const Trace& trace, const QString& text) {
    std::vector<bool> named(1);
    for (const std::string& name : trace.names)
        named.push_back(qs(name).contains(text, Qt::CaseInsensitive));
    return named;
}

} // namespace

CallId typicalCall(const Trace& trace) {
    std::vector<CallId> calls = analysis::steadyCalls(trace).calls;
    std::stable_sort(calls.begin(), calls.end(), [&](CallId a, CallId b) {
        return trace.calls[a].durationNs() < trace.calls[b].durationNs();
    });
    return calls.empty() ? 0 : calls[(calls.size() - 1) / 2];
}

TimeRange extentOf(const Document& document, CallId id) {
    const Call& call = document.trace().calls[id];
    return {call.start, std::max(call.end, analysis::censusOf(document.run()).calls[id].gpuEnd)};
}

Related findRelated(const Document& document, const TrackIndex& index, const std::vector<ir::NodeId>& nodes,
                    EventId event, std::int64_t viewStart) {
    const Trace& trace = document.trace();
    std::vector<bool> isRelated(document.program().nodes.size() + 1U);
    for (const ir::NodeId node : nodes)
        isRelated[node] = true;
    const auto ofNode = [&](EventId id) {
        return isRelated[trace.events[id].node] && trace.events[id].kind != EventKind::Phase;
    };
    Related related;
    if (!nodes.empty())
        related.marks = Marks(index, ofNode);
    related.arrows = arrowsTo(index, trace, [&](EventId work) {
        if (event != 0)
            return descendsFrom(trace, work, event);
        return ofNode(work) && trace.events[work].end >= viewStart;
    });
    return related;
}

Matches findMatches(const Document& document, const TrackIndex& index, const QString& text) {
    const Trace& trace = document.trace();
    const std::vector<bool> named = namesContaining(trace, text);
    Matches matches{{index, [&](EventId id) -> bool { return named[trace.events[id].name]; }}};
    if (trace.isLong())
        for (const analysis::Sums::Row& row : analysis::sumsOver(document.run(), {}).rows)
            matches.inWholeRun = matches.inWholeRun.value_or(0) + (named[row.name] ? row.count : 0);
    return matches;
}

Matches findMatches(const Document& document, const TrackIndex& index, const PartOfTime& part) {
    const std::vector<EventId> events = analysis::eventsOfPart(document.run(), part.device, part.part,
                                                               std::max(part.from, index.detail().from),
                                                               std::min(part.to, index.detail().to));
    return {{index, [&](EventId id) { return std::ranges::binary_search(events, id); }}};
}

Matches findMatches(const Document& document, const TrackIndex& index, PathOfStep path) {
    const analysis::StepPath found(document.run(), document.overview().breakdown, path.step);
    return {{index, [&](EventId id) { return std::ranges::binary_search(found.events, id); }},
            std::nullopt,
            concat(formatDuration(found.lengthNs()), ": ", found.inWords())};
}

EventId findNextMatch(const Document& document, const QString& text, std::int64_t time, EventId event,
                      bool forwards) {
    const Events& events = document.trace().events;
    const std::vector<bool> named = namesContaining(document.trace(), text);
    // Backwards is forwards in mirrored time. The pages are read from the nearest on, until none can do
    // better.
    using Key = std::pair<std::int64_t, EventId>;
    const int sign = forwards ? 1 : -1;
    std::vector<std::tuple<std::int64_t, std::int64_t, Id>> pages;
    for (const Stretch& page : events.stretches())
        pages.emplace_back(forwards ? page.start : -page.end, forwards ? page.end : -page.start,
                           pages.size());
    std::ranges::sort(pages);
    for (const Key& after : {Key(sign * time, sign * event), Key(INT64_MIN, 0)}) {
        Key best(INT64_MAX, 0);
        for (const auto& [first, last, number] : pages) {
            const Events::Rows rows =
                first <= best.first && last >= after.first ? events.page(number) : nullptr;
            for (Id at = 0; rows && at < events.rowsOn(number); ++at)
                if (const Key key(sign * rows.get()[at].start, sign * (number * pageRows + at + 1));
                    named[rows.get()[at].name] && key > after)
                    best = std::min(best, key);
        }
        if (best.second != 0)
            return sign * best.second;
    }
    return 0;
}

EventId findEventOf(const Document& document, const std::vector<ir::NodeId>& nodes) {
    for (const analysis::Scope& scope : {document.overview().scope, analysis::Scope()})
        for (const analysis::Sums::Row& row : analysis::sumsOver(document.run(), scope).rows)
            if (row.kind != EventKind::Phase && std::ranges::binary_search(nodes, row.node))
                return row.first;
    return 0;
}

} // namespace fusescope::ui::tracks
