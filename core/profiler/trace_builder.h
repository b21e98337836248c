#pragma once

#include "core/profiler/trace.h"

#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>

namespace fusescope::profiler {

/// Fills a Trace, keeping one row for each distinct name, track and launch shape.
class TraceBuilder {
public:
    explicit TraceBuilder(Trace& trace) : trace_(trace) {}

    Trace& trace() { return trace_; }
    NameId name(std::string_view text);
    /// Tracks are told apart by kind, owner and number; the first name given stays.
    TrackId track(const Track& wanted);
    Id launch(const Launch& shape);

private:
    Trace& trace_;
    std::unordered_map<std::string_view, NameId> names_;
    std::map<std::tuple<TrackKind, std::int64_t, std::int64_t>, TrackId> tracks_;
    std::map<Launch, Id> launches_;
};

} // namespace fusescope::profiler
