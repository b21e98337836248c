#pragma once

#include "core/run/trace.h"

#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>

namespace fusescope::profiler {

/// Fills a Trace, keeping one row for each distinct name, track and launch shape.
class TraceBuilder {
public:
    explicit TraceBuilder(run::Trace& trace) : trace_(trace) {}

    run::Trace& trace() { return trace_; }
    run::NameId name(std::string_view text);
    /// Tracks are told apart by kind, owner and number; the first name given stays.
    run::TrackId track(const run::Track& wanted);
    Id launch(run::Launch shape);
    /// Gives a kernel, copy or memset its name and its launch, with any op that the virtual GPU put in the
    /// name.
    void nameWork(run::Event& work, std::string_view text, run::Launch shape);

private:
    run::Trace& trace_;
    std::unordered_map<std::string_view, run::NameId> names_;
    std::map<std::tuple<run::TrackKind, std::int64_t, std::int64_t>, run::TrackId> tracks_;
    std::map<run::Launch, Id> launches_;
    std::map<std::string, Id, std::less<>> launchedOps_;
};

} // namespace fusescope::profiler
