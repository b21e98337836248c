#include "core/analysis/facts/launches.h"

#include "core/analysis/sums/cache.h"
#include "core/analysis/sums/scope.h"
#include "core/ir/source.h"
#include "core/run/steps.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <set>

namespace fusescope::analysis {
namespace {

template <class Row>
std::vector<std::optional<Launches>> launchesBy(const run::Run& run, const Table<Row>& rows,
                                                const std::vector<Census::Count>& counts) {
    std::vector<std::optional<Launches>> known(rows.size() + 1);
    for (Id id = 1; id <= rows.size() && run.hasLaunches(); ++id)
        if (const Census::Count& count = counts[id]; !rows[id].timelineLeftOut)
            known[id] = {count.kernels, count.waits, !run.gpuMeasured && count.libraryCalls > 0,
                         count.compiledKernels};
    return known;
}

} // namespace

std::string Launches::inWords() const {
    return concat(isEstimate ? "about " : "", plural(kernels, "launch", "launches"),
                  waits > 0 ? concat(" and ", plural(waits, "wait"), " for the GPU") : "");
}

std::vector<std::optional<Launches>> launchesByCall(const run::Run& run) {
    return launchesBy(run, run.trace.calls, censusOf(run).calls);
}

std::vector<std::optional<Launches>> launchesByStep(const run::Run& run) {
    return launchesBy(run, run.trace.steps, censusOf(run).steps);
}

run::StepId typicalStep(const run::Run& run, const Scope& scope) {
    const std::vector<std::optional<Launches>> launches = launchesByStep(run);
    std::vector<run::StepId> steps = scope.steps;
    std::ranges::stable_sort(steps, {}, [&](run::StepId id) {
        const Launches own = launches[id].value_or(Launches());
        // A preview's times are this CPU's, and would make the choice differ from run to run.
        return std::tuple(own.kernels, own.waits, run.isVirtual() ? 0 : durationOf(run.trace, id));
    });
    return steps.empty() ? 0 : steps[(steps.size() - 1) / 2];
}

Scope settledScope(const run::Run& run) {
    if (!run.trace.steps.empty())
        return {.steps = {typicalStep(run, usualScope(run))}};
    std::vector<run::CallId> calls = steadyCalls(run.trace).calls;
    if (calls.empty() || run.origin != run::Origin::Trace)
        return calls.empty() ? Scope() : Scope{{calls.back()}};
    // A trace's first and last steps may be cut short.
    std::ranges::stable_sort(calls, {}, [&](run::CallId id) { return censusOf(run).calls[id].kernels; });
    return {{calls[calls.size() / 2]}};
}

std::pair<Scope, Scope> likeSettledSteps(const run::Run& a, const run::Run& b) {
    std::pair typical(settledScope(a), settledScope(b));
    if (typical.first.steps.empty() || typical.second.steps.empty())
        return typical;
    const auto byInputs = [](const run::Run& run, run::StepId own) {
        std::vector<std::pair<std::string_view, run::StepId>> steps;
        for (const run::StepId step : usualScope(run).steps)
            if (const auto [first, last] = run::callsOfStep(run.trace, step); first <= last)
                steps.emplace(step == own ? steps.begin() : steps.end(), run.trace.calls[first].inputs, step);
        return steps;
    };
    const auto others = byInputs(b, typical.second.steps.front());
    for (const auto& [inputs, step] : byInputs(a, typical.first.steps.front()))
        for (const auto& [otherInputs, otherStep] : others)
            if (inputs == otherInputs)
                return {{.steps = {step}}, {.steps = {otherStep}}};
    return typical;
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
    const auto placeOf = [&](const Sums::Row& row) -> LaunchPlace& {
        const std::string line = row.node != 0 ? ir::sourceLabel(run.program, row.node) : "";
        const std::string module =
            row.node != 0 ? ir::modulePath(run.program, ir::moduleOf(run.program, row.node)) : "";
        const std::string place = !line.empty()     ? line
                                  : !module.empty() ? module
                                  : row.node != 0   ? "a compiled graph"
                                                    : "unknown";
        auto& [at, ops] = known.try_emplace(place, places.size(), std::set<std::string>()).first->second;
        if (at == places.size())
            places.push_back({.place = place, .node = row.node, .example = row.first});
        const std::string& name = trace.names[row.inOp ? row.outerOp : row.name];
        if (ops.insert(name).second && ops.size() <= mostOpsNamed + 1)
            places[at].what += concat(ops.size() > 1 ? ", " : "", ops.size() > mostOpsNamed ? "…" : name);
        return places[at];
    };
    if (!settledLaunches(run))
        return places;
    const std::vector<Sums::Row>& rows = sumsOver(run, settled).rows;
    for (const Sums::Row& row : rows)
        if (row.isWaitOfProgram)
            placeOf(row).launches.waits += row.count;
    for (const Sums::Row& row : rows)
        if (row.kind == run::EventKind::Kernel)
            placeOf(row).launches.kernels += row.count;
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
            if (const auto& launches = byStep[typicalStep(run, steadySteps(run, kind))])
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
