#include "core/analysis/facts/scope.h"

#include <algorithm>

namespace fusescope::analysis {

bool Scope::holds(const run::Event& event) const {
    if (event.start >= to || (event.end <= from && event.start < from))
        return false;
    if (calls.empty())
        return true;
    // Steady calls are mostly an unbroken run at the end, where a call's place is known without a search.
    const auto fromEnd = static_cast<std::size_t>(calls.back() - event.call);
    return (fromEnd < calls.size() && calls[calls.size() - 1 - fromEnd] == event.call) ||
           std::binary_search(calls.begin(), calls.end(), event.call);
}

std::int64_t Scope::timeOf(const run::Event& event) const {
    return std::clamp(event.end, from, to) - std::clamp(event.start, from, to);
}

bool isSteady(const run::Call& call) {
    return !call.profiled && !call.optimized && call.groupsCompiled == 0 && call.graphsRecorded == 0 &&
           call.error.empty();
}

Scope steadyCalls(const run::Trace& trace) {
    Scope scope;
    for (run::CallId id = 1; id <= trace.calls.size(); ++id)
        if (isSteady(trace.calls[id]) && trace.calls[id].isInFull())
            scope.calls.push_back(id);
    if (scope.calls.empty() && !trace.calls.empty())
        scope.calls.push_back(trace.calls.size());
    return scope;
}

} // namespace fusescope::analysis
