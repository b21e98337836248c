#pragma once

#include "core/analysis/names/work_kinds.h"
#include "core/timeline/marks.h"
#include "ui/model/selection.h"

/// What the timeline asks of a trace. Any thread may ask.
namespace fusescope::ui::tracks {

using namespace timeline;

/// The steady call of median length; 0 without calls.
run::CallId typicalCall(const run::Trace& trace);
/// With its GPU work, which may go on after the call has returned.
TimeRange extentOf(const Document& document, run::CallId id);

struct Related {
    Marks marks;
    std::vector<Arrow> arrows;
};

/// The events of those nodes. Arrows lead to the GPU work of `event`, or else to theirs from `viewStart` on.
Related findRelated(const Document& document, const TrackIndex& index, const std::vector<ir::NodeId>& nodes,
                    run::EventId event, std::int64_t viewStart);
/// The events behind one part of a step's time.
struct PartOfTime {
    std::int64_t device = 0;
    analysis::Part part = analysis::Part::Matrix;
    std::int64_t from = 0;
    std::int64_t to = 0;
};

/// A place in Breakdown::steps, from 1, or 0 for all of a trace that has none.
struct PathOfStep {
    std::size_t step = 0;
};

struct Matches {
    Marks marks;
    std::optional<std::int64_t> inWholeRun; ///< Only for a long one.
    std::string summary;                    ///< Of a critical path.
};
/// The events whose names contain the text.
Matches findMatches(const Document& document, const TrackIndex& index, const QString& text);
Matches findMatches(const Document& document, const TrackIndex& index, const PartOfTime& part);
Matches findMatches(const Document& document, const TrackIndex& index, PathOfStep path);
/// Anywhere in the run: the next such event after `event`, which starts at `time`, or else the first. 0 if
/// none is.
run::EventId findNextMatch(const Document& document, const QString& text, std::int64_t time,
                           run::EventId event, bool forwards);
/// The first event of any of these nodes in a steady step, or else in the run; 0 if they have none.
run::EventId findEventOf(const Document& document, const std::vector<ir::NodeId>& nodes);

} // namespace fusescope::ui::tracks
