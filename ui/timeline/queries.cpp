#include "ui/timeline/queries.h"

#include "core/analysis/facts/scope.h"
#include "ui/model/plain_text.h"

namespace fusescope::ui::tracks {

using namespace run;

namespace {

bool descendsFrom(const Trace& trace, EventId event, EventId ancestor) {
    while (event > ancestor)
        event = trace.events[event].parent;
    return event == ancestor;
}

} // namespace

CallId typicalCall(const Trace& trace) {
    std::vector<CallId> calls = analysis::steadyCalls(trace).calls;
    std::stable_sort(calls.begin(), calls.end(), [&](CallId a, CallId b) {
        return trace.calls[a].durationNs() < trace.calls[b].durationNs();
    });
    return calls.empty() ? 0 : calls[(calls.size() - 1) / 2];
}

TimeRange extentOf(const Trace& trace, const TrackIndex& index, CallId id) {
    TimeRange extent{trace.calls[id].start, trace.calls[id].end};
    for (const Section& section : index.sections()) {
        if (section.kind != Section::Kind::Stream)
            continue;
        const Lane lane = section.lane(0);
        for (std::size_t i = lane.firstReaching(static_cast<double>(trace.calls[id].end));
             i < lane.size() && trace.events[lane[i].id].call <= id && trace.events[lane[i].id].call != 0;
             ++i)
            extent.end = std::max(extent.end, lane[i].end);
    }
    return extent;
}

Related findRelated(const Document& document, const std::vector<ir::NodeId>& nodes, EventId event,
                    std::int64_t viewStart) {
    const Trace& trace = document.trace();
    const auto& index = document.index<TrackIndex>();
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

Marks findMatches(const Document& document, const QString& text) {
    const Trace& trace = document.trace();
    std::vector<bool> named(1);
    for (const std::string& name : trace.names)
        named.push_back(qs(name).contains(text, Qt::CaseInsensitive));
    return {document.index<TrackIndex>(), [&](EventId id) -> bool { return named[trace.events[id].name]; }};
}

} // namespace fusescope::ui::tracks
