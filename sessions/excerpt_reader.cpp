#include "sessions/excerpt_reader.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

namespace fusescope::sessions {
namespace {

/// Each track has stretches of its own, so the nearest few say how much time holds that many events.
Excerpt extentNear(const std::vector<format::Stretch>& stretches, std::optional<std::int64_t> around,
                   Id events) {
    const std::size_t stretchesInExcerpt = events / format::stretchRows;
    Excerpt excerpt{.wholeFrom = INT64_MAX, .wholeTo = INT64_MIN};
    std::vector<std::int64_t> middles;
    for (const format::Stretch& stretch : stretches) {
        excerpt.wholeFrom = std::min(excerpt.wholeFrom, stretch.start);
        excerpt.wholeTo = std::max(excerpt.wholeTo, stretch.end);
        middles.push_back(std::midpoint(stretch.start, stretch.end));
    }
    std::ranges::sort(middles);
    const std::size_t centre =
        around ? std::ranges::lower_bound(middles, *around) - middles.begin() : middles.size() / 2;
    const std::size_t first = std::max(centre, stretchesInExcerpt / 2) - stretchesInExcerpt / 2;
    excerpt.from = first == 0 ? excerpt.wholeFrom : middles[first];
    excerpt.to =
        first + stretchesInExcerpt >= middles.size() ? excerpt.wholeTo : middles[first + stretchesInExcerpt];
    return excerpt;
}

/// Returns the first and the last that are kept. The call at `time` is kept whatever its length.
std::pair<run::CallId, run::CallId> keepWholeCalls(Table<run::Call>& calls, std::int64_t time,
                                                   Excerpt& excerpt) {
    run::CallId first = 1;
    run::CallId last = 0;
    for (run::CallId id = 1; id <= calls.size(); ++id) {
        run::Call& call = calls[id];
        if ((call.start < excerpt.from || call.end > excerpt.to) && (call.start > time || call.end < time)) {
            call.timelineLeftOut = true;
            continue;
        }
        first = last == 0 ? id : first;
        last = id;
    }
    if (last != 0) {
        excerpt.from = std::min(excerpt.from, calls[first].start);
        excerpt.to = std::max(excerpt.to, calls[last].end);
    }
    return {first, last};
}

} // namespace

run::EventId Excerpt::idOf(run::EventId inFile) const {
    const auto found = std::ranges::lower_bound(idsInFile, inFile);
    return found != idsInFile.end() && *found == inFile
               ? static_cast<run::EventId>(found - idsInFile.begin()) + 1
               : 0;
}

Excerpt format::readExcerpt(SQLite::Database& database, Id run, std::optional<std::int64_t> around, Id events,
                            Allowance& left, run::Trace& trace) {
    const std::vector<Stretch> stretches = stretchesOf(database, run, "events", left);
    if (stretches.empty())
        throw UserError("it has an overview of a run with no events");
    Excerpt excerpt = extentNear(stretches, around, events);
    const std::pair<run::CallId, run::CallId> calls =
        keepWholeCalls(trace.calls, around.value_or(std::midpoint(excerpt.from, excerpt.to)), excerpt);
    for (run::StepId id = 1; id <= trace.steps.size(); ++id)
        if (run::Step& step = trace.steps[id]; step.start < excerpt.from || step.end > excerpt.to)
            step.timelineLeftOut = true;
    const auto isInTime = [&](std::int64_t start, std::int64_t end) {
        return start <= excerpt.to && end >= excerpt.from;
    };
    const auto isInCalls = [&](run::CallId first, run::CallId last) {
        return first <= calls.second && last >= calls.first;
    };
    for (const Stretch& stretch : stretches) {
        if (!isInTime(stretch.start, stretch.end) && !isInCalls(stretch.firstCall, stretch.lastCall) &&
            &stretch != &stretches.back())
            continue;
        readPacked<run::Event>(database, run, stretch.first, stretch.first + stretchRows - 1, left,
                               [&](Id id, run::Event event) {
                                   excerpt.wholeEvents = id;
                                   if (event.call != 0 ? !isInCalls(event.call, event.call)
                                                       : !isInTime(event.start, event.end))
                                       return;
                                   event.parent = excerpt.idOf(event.parent);
                                   trace.events.add(event);
                                   excerpt.idsInFile.push_back(id);
                               });
    }
    for (const Stretch& stretch : stretchesOf(database, run, "memory_samples", left))
        if (isInTime(stretch.start, stretch.end))
            readPacked<run::MemorySample>(database, run, stretch.first, stretch.first + stretchRows - 1, left,
                                          [&](Id, const run::MemorySample& sample) {
                                              if (isInTime(sample.time, sample.time))
                                                  trace.memory.add(sample);
                                          });
    return excerpt;
}

} // namespace fusescope::sessions
