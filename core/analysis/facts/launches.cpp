#include "core/analysis/facts/launches.h"

#include "core/analysis/facts/gpu_summary.h"
#include "core/analysis/facts/scope.h"
#include "core/analysis/facts/step_work.h"
#include "core/analysis/facts/work_kinds.h"
#include "core/ir/source.h"
#include "core/run/library_call.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <set>

namespace fusescope::analysis {
namespace {

template <class Row>
std::vector<std::optional<Launches>> launchesBy(const run::Run& run, const Table<Row>& rows,
                                                Id run::Event::*row) {
    const run::Trace& trace = run.trace;
    std::vector<std::optional<Launches>> known(rows.size() + 1);
    if (!run.hasLaunches())
        return known;
    const StepNodes nodes(run.program);
    std::vector<Launches> counts(known.size());
    for (const run::Event& event : trace.events) {
        if (event.kind != run::EventKind::Kernel)
            continue;
        Launches& count = counts[event.*row];
        ++count.kernels;
        count.compiled += nodes.isCompiled(event.node) ? 1 : 0;
        count.isEstimate |= !run.gpuMeasured && run::isLibraryCall(trace.names[event.name]);
    }
    for (const run::EventId wait : waitsInOps(run))
        ++counts[trace.events[wait].*row].waits;
    for (Id id = 1; id <= rows.size(); ++id)
        if (!rows[id].timelineLeftOut)
            known[id] = counts[id];
    return known;
}

/// One step or call, or neither.
Scope settledScope(const run::Run& run) {
    if (!run.trace.steps.empty())
        return {.steps = {typicalStep(run, usualScope(run))}};
    const Scope steady = steadyCalls(run.trace);
    return steady.calls.empty() ? Scope() : Scope{{steady.calls.back()}};
}

} // namespace

std::string Launches::inWords() const {
    return concat(isEstimate ? "about " : "", plural(kernels, "launch", "launches"),
                  waits > 0 ? concat(" and ", plural(waits, "wait"), " for the GPU") : "");
}

std::vector<run::EventId> waitsInOps(const run::Run& run) {
    const run::Trace& trace = run.trace;
    const auto isInEnding = [&](const run::Event& event) {
        if (!trace.steps.empty())
            return event.step == 0;
        return run.origin == run::Origin::Record && event.call != 0 && event.call == trace.calls.size() &&
               event.node == 0 && event.start >= trace.calls[event.call].end;
    };
    std::vector<bool> blocks{false};
    std::ranges::transform(trace.names, std::back_inserter(blocks), blocksForGpu);
    std::vector<run::EventId> waits;
    for (run::EventId id = 1; id <= trace.events.size(); ++id)
        if (const run::Event& event = trace.events[id];
            event.kind == run::EventKind::Api && blocks[event.name] && event.parent != 0 &&
            trace.events[event.parent].kind == run::EventKind::Op && !isInEnding(event))
            waits.push_back(id);
    return waits;
}

std::vector<std::optional<Launches>> launchesByCall(const run::Run& run) {
    return launchesBy(run, run.trace.calls, &run::Event::call);
}

std::vector<std::optional<Launches>> launchesByStep(const run::Run& run) {
    return launchesBy(run, run.trace.steps, &run::Event::step);
}

run::StepId typicalStep(const run::Run& run, const Scope& scope) {
    const std::vector<std::optional<Launches>> launches = launchesByStep(run);
    std::vector<run::StepId> steps = scope.steps;
    std::ranges::stable_sort(steps, {}, [&](run::StepId id) {
        const Launches own = launches[id].value_or(Launches());
        return std::tuple(own.kernels, own.waits, durationOf(run.trace, id));
    });
    return steps.empty() ? 0 : steps[(steps.size() - 1) / 2];
}

std::optional<Launches> settledLaunches(const run::Run& run) {
    const Scope settled = settledScope(run);
    if (!settled.steps.empty())
        return launchesByStep(run)[settled.steps.front()];
    return settled.calls.empty() ? std::nullopt : launchesByCall(run)[settled.calls.front()];
}

std::vector<LaunchPlace> launchPlaces(const run::Run& run) {
    constexpr std::size_t mostOpsNamed = 3;
    const run::Trace& trace = run.trace;
    const Scope settled = settledScope(run);
    std::vector<LaunchPlace> places;
    std::map<std::string, std::pair<std::size_t, std::set<std::string>>> known;
    const auto placeOf = [&](run::EventId id) -> LaunchPlace& {
        const run::Event& event = trace.events[id];
        const run::EventId op = outermostOp(trace, event);
        const std::string line = event.node != 0 ? ir::sourceLabel(run.program, event.node) : "";
        const std::string module =
            event.node != 0 ? ir::modulePath(run.program, ir::moduleOf(run.program, event.node)) : "";
        const std::string place = !line.empty()     ? line
                                  : !module.empty() ? module
                                  : event.node != 0 ? "a compiled graph"
                                                    : "unknown";
        auto& [row, ops] = known.try_emplace(place, places.size(), std::set<std::string>()).first->second;
        if (row == places.size())
            places.push_back({.place = place, .node = event.node, .example = id});
        const std::string& name =
            trace.names[trace.events[op != 0 && trace.events[op].kind == run::EventKind::Op ? op : id].name];
        if (ops.insert(name).second && ops.size() <= mostOpsNamed + 1)
            places[row].what += concat(ops.size() > 1 ? ", " : "", ops.size() > mostOpsNamed ? "…" : name);
        return places[row];
    };
    if (!settledLaunches(run))
        return places;
    for (const run::EventId wait : waitsInOps(run))
        if (settled.holds(trace.events[wait]))
            ++placeOf(wait).launches.waits;
    for (run::EventId id = 1; id <= trace.events.size(); ++id)
        if (trace.events[id].kind == run::EventKind::Kernel && settled.holds(trace.events[id]))
            ++placeOf(id).launches.kernels;
    std::ranges::stable_sort(places, std::greater(), [](const LaunchPlace& each) {
        return std::pair(each.launches.waits, each.launches.kernels);
    });
    return places;
}

std::vector<std::pair<std::string, Launches>> launchesByFunction(const run::Run& run) {
    if (!run.trace.steps.empty()) {
        const std::vector<std::optional<Launches>> byStep = launchesByStep(run);
        std::vector<std::pair<std::string, Launches>> kinds;
        for (const std::string_view kind : kindsOfSteps(run.trace))
            if (const auto& launches = byStep[typicalStep(run, steadySteps(run.trace, kind))])
                kinds.emplace_back(kind, *launches);
        return kinds;
    }
    const std::vector<std::optional<Launches>> byCall = launchesByCall(run);
    std::map<std::string, std::vector<Launches>> calls;
    for (const run::CallId id : steadyCalls(run.trace).calls)
        if (const std::string& inputs = run.trace.calls[id].inputs; byCall[id])
            calls[inputs.substr(0, inputs.find('('))].push_back(*byCall[id]);
    std::vector<std::pair<std::string, Launches>> functions;
    // The median, since a program's last call also holds whatever the program did before it ended.
    for (auto& [name, launches] : calls) {
        std::ranges::stable_sort(launches, {}, &Launches::kernels);
        std::vector<std::int64_t> waits;
        std::ranges::transform(launches, std::back_inserter(waits), &Launches::waits);
        std::ranges::sort(waits);
        functions.emplace_back(name, launches[(launches.size() - 1) / 2]).second.waits =
            waits[waits.size() / 2];
    }
    std::ranges::stable_sort(functions, std::greater(), [](const auto& each) { return each.second.kernels; });
    return functions;
}

} // namespace fusescope::analysis
