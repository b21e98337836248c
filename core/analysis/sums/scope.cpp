#include "core/analysis/sums/scope.h"

#include "core/analysis/sums/cache.h"
#include "core/run/steps.h"
#include "core/run/trace_steps.h"
#include "core/support/median.h"

#include <algorithm>
#include <utility>

namespace fusescope::analysis {

bool Scope::holds(const run::Event& event, run::StepId step) const {
    if (event.start >= to || (event.end <= from && event.start < from))
        return false;
    const std::vector<Id>& ids = steps.empty() ? calls : steps;
    const Id id = steps.empty() ? event.call : step;
    if (ids.empty())
        return true;
    // Steady calls are mostly an unbroken run at the end, where a call's place is known without a search.
    const auto fromEnd = static_cast<std::size_t>(ids.back() - id);
    return (fromEnd < ids.size() && ids[ids.size() - 1 - fromEnd] == id) ||
           std::ranges::binary_search(ids, id);
}

std::function<bool(const run::Stretch&)> pagesOf(const run::Run& run, const Scope& scope) {
    run::Stretch reach{scope.from, scope.to, 0, INT32_MAX};
    if (!scope.steps.empty()) {
        const std::vector<Census::Count>& counts = censusOf(run).steps;
        reach = {.lastCall = INT32_MAX};
        for (const run::StepId step : scope.steps)
            run::Event{counts[step].start, counts[step].end}.widen(reach);
    } else if (!scope.calls.empty()) {
        reach.firstCall = scope.calls.front();
        reach.lastCall = scope.calls.back();
    }
    return [reach](const run::Stretch& page) { return page.meets(reach); };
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

Scope settledSteps(const run::Run& run, std::string_view kind) {
    const run::Trace& trace = run.trace;
    constexpr int best = 4;
    Scope scope;
    int reached = -1;
    for (run::StepId id = 1; id <= trace.steps.size(); ++id) {
        const run::Step& step = trace.steps[id];
        const bool isCutShort =
            step.unfinished && run.outcome == run::Outcome::Raised && !trace.allocations.failures.empty();
        const int merit = step.timelineLeftOut ? 0
                          : isCutShort         ? 1
                          : step.warmUp        ? 2
                          : step.unfinished    ? 3
                                               : best;
        if (step.kind != kind || merit < reached)
            continue;
        if (std::exchange(reached, merit) != best)
            scope.steps.clear();
        scope.steps.push_back(id);
    }
    return scope;
}

Scope steadySteps(const run::Run& run, std::string_view kind) {
    Scope scope = settledSteps(run, kind);
    // A mean over these must be true of a usual step, and one may also have saved the model or set up a
    // request.
    const std::vector<Census::Count>& counts = censusOf(run).steps;
    const auto sizeOf = [&](run::StepId id) { return counts[id].ops + counts[id].kernels; };
    std::vector<run::StepId> bySize = scope.steps;
    std::ranges::sort(bySize, {}, sizeOf);
    const std::int64_t usual = bySize.empty() ? 0 : sizeOf(bySize[(bySize.size() - 1) / 2]);
    std::erase_if(scope.steps,
                  [&](run::StepId id) { return std::abs(sizeOf(id) - usual) > std::abs(usual) / 200; });
    return scope;
}

Scope usualScope(const run::Run& run) {
    if (!run.trace.steps.empty())
        return steadySteps(run, kindsOfSteps(run.trace).front());
    return run.isImported() ? Scope() : steadyCalls(run.trace);
}

std::string inputsOf(const run::Run& run, run::CallId call) {
    if (const std::optional<run::Batch> batch = run::batchOf(run.trace, call); batch && run.isImported())
        return std::string(batch->kind);
    // Traffic gives each call sizes of its own, and its calls are one sample.
    return run.isImported() || !run.setup.traffic.empty() ? "" : run.trace.calls[call].inputs;
}

std::map<std::string, Scope> alikeSteps(const run::Run& run) {
    std::map<std::string, Scope> sets;
    for (const std::string_view kind : kindsOfSteps(run.trace))
        sets[std::string(kind)] = steadySteps(run, kind);
    for (const run::CallId call : run.trace.steps.empty() ? steadyCalls(run.trace).calls : std::vector<Id>())
        sets[inputsOf(run, call)].calls.push_back(call);
    return sets.empty() ? std::map<std::string, Scope>{{"", Scope()}} : sets;
}

} // namespace fusescope::analysis
