#include "core/analysis/facts/scope.h"

#include "core/run/steps.h"
#include "core/support/median.h"

#include <algorithm>
#include <utility>

namespace fusescope::analysis {

bool Scope::holds(const run::Event& event) const {
    if (event.start >= to || (event.end <= from && event.start < from))
        return false;
    if (!steps.empty())
        return std::binary_search(steps.begin(), steps.end(), event.step);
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
    return !call.isWarmUp() && call.error.empty();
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

std::int64_t Scope::count(const run::Trace& trace) const {
    return std::max<std::int64_t>(!steps.empty()  ? std::ssize(steps)
                                  : calls.empty() ? trace.calls.size()
                                                  : std::ssize(calls),
                                  1);
}

std::pair<std::int64_t, std::int64_t> spanOf(const run::Trace& trace, run::StepId step) {
    const run::Step& row = trace.steps[step];
    const std::int64_t end = std::max(row.end, row.finish);
    return {step > 1 ? std::clamp(trace.steps[step - 1].finish, row.start, end) : row.start, end};
}

std::int64_t durationOf(const run::Trace& trace, run::StepId step) {
    const auto [start, end] = spanOf(trace, step);
    const auto [first, last] = run::callsOfStep(trace, step);
    std::int64_t time = end - start;
    for (run::CallId call = first; call <= last; ++call)
        time -= trace.calls[call].recordingNs;
    return std::max<std::int64_t>(time, 0);
}

std::vector<std::string_view> kindsOfSteps(const run::Trace& trace) {
    struct Times {
        std::vector<std::int64_t> steady;
        std::int64_t count = 0;
        std::int64_t last = 0;
    };
    std::map<std::string_view, Times> byKind;
    for (const run::Step& step : trace.steps) {
        Times& times = byKind[step.kind];
        ++times.count;
        times.last = step.end - step.start;
        if (!step.warmUp)
            times.steady.push_back(times.last);
    }
    // A kind that never settled may be all compiling, so its time says little.
    std::vector<std::tuple<bool, double, std::string_view>> ranked;
    for (auto& [kind, times] : byKind)
        ranked.emplace_back(!times.steady.empty(),
                            static_cast<double>(times.count) *
                                static_cast<double>(times.steady.empty() ? times.last : median(times.steady)),
                            kind);
    std::ranges::sort(ranked, std::greater());
    std::vector<std::string_view> kinds;
    std::ranges::transform(ranked, std::back_inserter(kinds),
                           [](const auto& each) { return std::get<2>(each); });
    return kinds;
}

Scope steadySteps(const run::Trace& trace, std::string_view kind) {
    constexpr int best = 3;
    Scope scope;
    int reached = -1;
    for (run::StepId id = 1; id <= trace.steps.size(); ++id) {
        const run::Step& step = trace.steps[id];
        const int merit = step.timelineLeftOut ? 0 : step.warmUp ? 1 : step.unfinished ? 2 : best;
        if (step.kind != kind || merit < reached)
            continue;
        if (std::exchange(reached, merit) != best)
            scope.steps.clear();
        scope.steps.push_back(id);
    }
    // A mean over these must be true of a usual step, and one may also have saved the model or set up a
    // request.
    std::vector<std::int64_t> sizes(trace.steps.size() + 1);
    for (const run::Event& event : trace.events)
        sizes[event.step] += event.kind == run::EventKind::Op || event.kind == run::EventKind::Kernel ? 1 : 0;
    std::vector<run::StepId> bySize = scope.steps;
    std::ranges::sort(bySize, {}, [&](run::StepId id) { return sizes[id]; });
    const std::int64_t usual = bySize.empty() ? 0 : sizes[bySize[(bySize.size() - 1) / 2]];
    std::erase_if(scope.steps, [&](run::StepId id) { return std::abs(sizes[id] - usual) > usual / 200; });
    return scope;
}

Scope usualScope(const run::Run& run) {
    if (!run.trace.steps.empty())
        return steadySteps(run.trace, kindsOfSteps(run.trace).front());
    return run.isImported() ? Scope() : steadyCalls(run.trace);
}

} // namespace fusescope::analysis
