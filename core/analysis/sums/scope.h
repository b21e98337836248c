#pragma once

#include "core/analysis/sums/walk.h"

#include <limits>
#include <map>

namespace fusescope::analysis {

/// The events that a figure is taken over. By default, all of them.
struct Scope {
    std::vector<run::CallId> calls;                               ///< Sorted. Empty: any call, or none.
    std::int64_t from = std::numeric_limits<std::int64_t>::min(); ///< Events that overlap this range.
    std::int64_t to = std::numeric_limits<std::int64_t>::max();
    std::vector<run::StepId> steps; ///< Sorted. With any, these count in place of calls.

    /// Its steps or calls, or else the trace's calls; at least 1.
    std::int64_t count(const run::Trace& trace) const;
    /// "step" or "call"
    const char* unit() const { return steps.empty() ? "call" : "step"; }
    bool isOfWholeTrace() const { return calls.empty() && steps.empty(); }
    bool holds(const run::Event& event, run::StepId step) const;
    bool holds(const Seen& seen) const { return holds(seen.event, seen.step); }
    /// The part of the event's time that lies in the range.
    std::int64_t timeOf(const run::Event& event) const;
    bool operator==(const Scope&) const = default;
};

/// Tells the pages that may have a scope's events.
std::function<bool(const run::Stretch&)> pagesOf(const run::Run& run, const Scope& scope);

/// It neither profiled, optimized, compiled nor raised.
bool isSteady(const run::Call& call);
/// The steady calls that were recorded in full; the last call where there is none; everything in a trace
/// without calls.
Scope steadyCalls(const run::Trace& trace);

/// From when the GPU could begin on it, if the step before kept that busy, until its last kernel.
std::pair<std::int64_t, std::int64_t> spanOf(const run::Trace& trace, run::StepId step);
/// Without the time that Fusescope spent recording graphs.
std::int64_t durationOf(const run::Trace& trace, run::StepId step);
/// The one that takes most of the time first.
std::vector<std::string_view> kindsOfSteps(const run::Trace& trace);
/// Those of that kind that have a timeline and are past warm-up, or else the one that comes nearest.
Scope settledSteps(const run::Run& run, std::string_view kind);
/// The settled ones that run the usual number of ops.
Scope steadySteps(const run::Run& run, std::string_view kind);

/// What every figure is taken over unless the user chooses: the steady steps of the main kind, the steady
/// calls where there are no steps, or all of an imported trace.
Scope usualScope(const run::Run& run);

/// Empty for a trace's steps, which all count as alike, except that prefill is not decode.
std::string inputsOf(const run::Run& run, run::CallId call);
/// The steady steps by their kind, or else the steady calls by their inputs. For a trace with neither, all of
/// it.
std::map<std::string, Scope> alikeSteps(const run::Run& run);

} // namespace fusescope::analysis
