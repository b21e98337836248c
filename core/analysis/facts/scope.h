#pragma once

#include "core/run/run.h"

#include <limits>

namespace fusescope::analysis {

/// The events that a figure is taken over. By default, all of them.
struct Scope {
    std::vector<run::CallId> calls;                               ///< Sorted. Empty: any call, or none.
    std::int64_t from = std::numeric_limits<std::int64_t>::min(); ///< Events that overlap this range.
    std::int64_t to = std::numeric_limits<std::int64_t>::max();

    bool holds(const run::Event& event) const;
    /// The part of the event's time that lies in the range.
    std::int64_t timeOf(const run::Event& event) const;
    bool operator==(const Scope&) const = default;
};

/// It neither profiled, optimized, compiled nor raised.
bool isSteady(const run::Call& call);
/// The steady calls that were recorded in full; the last call where there is none; everything in a trace
/// without calls.
Scope steadyCalls(const run::Trace& trace);

/// What every figure is taken over unless the user chooses: the steady calls, or all of an imported trace.
inline Scope usualScope(const run::Run& run) {
    return run.isImported() ? Scope() : steadyCalls(run.trace);
}

} // namespace fusescope::analysis
