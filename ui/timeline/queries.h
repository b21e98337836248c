#pragma once

#include "core/timeline/marks.h"
#include "ui/model/selection.h"

/// What the timeline asks of a trace. Any thread may ask.
namespace fusescope::ui::tracks {

using namespace timeline;

/// The steady call of median length; 0 without calls.
run::CallId typicalCall(const run::Trace& trace);
/// With its GPU work, which may go on after the call has returned.
TimeRange extentOf(const run::Trace& trace, const TrackIndex& index, run::CallId id);

struct Related {
    Marks marks;
    std::vector<Arrow> arrows;
};

/// The events of those nodes. Arrows lead to the GPU work of `event`, or else to theirs from `viewStart` on.
Related findRelated(const Document& document, const std::vector<ir::NodeId>& nodes, run::EventId event,
                    std::int64_t viewStart);
/// The events whose names contain the text.
Marks findMatches(const Document& document, const QString& text);

} // namespace fusescope::ui::tracks
