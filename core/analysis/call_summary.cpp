#include "core/analysis/call_summary.h"

#include "core/support/median.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>

namespace fusescope::analysis {
namespace {

using profiler::Call;
using profiler::CallId;

std::string describeCall(const Call& call, const profiler::GuardOutcome* failure) {
    std::vector<std::string> parts;
    if (failure)
        parts.push_back("guard failed: " + reasonOf(*failure));
    if (call.profiled)
        parts.emplace_back("profiled");
    if (call.optimized)
        parts.emplace_back("optimized");
    if (call.groupsCompiled > 0)
        parts.push_back("compiled " + plural(call.groupsCompiled, "group"));
    else if (call.groupsRun > 0)
        parts.push_back("ran " + plural(call.groupsRun, "group"));
    if (!call.error.empty())
        parts.emplace_back("raised");
    return parts.empty() ? "ran unfused" : join(parts, "; ");
}

} // namespace

std::string reasonOf(const profiler::GuardOutcome& failure) {
    return concat(failure.property, ' ', failure.actual, ", not ", failure.expected);
}

std::string CallSpan::numbers() const {
    return first == last ? concat(first) : concat(first, '-', last);
}

std::vector<CallSpan> summarizeCalls(const profiler::Trace& trace) {
    const Table<Call>& calls = trace.calls;
    std::map<CallId, const profiler::GuardOutcome*> failures;
    for (const profiler::GuardOutcome& outcome : trace.guardOutcomes)
        if (outcome.failures > 0)
            failures.try_emplace(outcome.call, &outcome);
    const auto describe = [&](CallId id) {
        return describeCall(calls[id], failures.contains(id) ? failures[id] : nullptr);
    };

    std::vector<CallSpan> spans;
    for (CallId first = 1, last = 1; first <= calls.size(); first = ++last) {
        const std::string state = describe(first);
        std::vector<std::int64_t> times{calls[first].durationNs()};
        while (last < calls.size() && calls[last + 1].inputs == calls[first].inputs &&
               describe(last + 1) == state)
            times.push_back(calls[++last].durationNs());
        spans.push_back({first, last, median(std::move(times)), state});
    }
    return spans;
}

} // namespace fusescope::analysis
