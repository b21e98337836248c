#include "core/analysis/time_changes.h"

#include "core/analysis/facts/gpu_summary.h"
#include "core/analysis/facts/kernel_labels.h"
#include "core/analysis/facts/node_costs.h"
#include "core/analysis/facts/saved_graph.h"
#include "core/analysis/facts/statistics.h"
#include "core/ir/source.h"
#include "core/support/median.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace fusescope::analysis {
namespace {

using namespace run;

/// What makes two rows the same in both runs, and how many such came before.
using Key = std::pair<std::string, int>;
/// Each row has only its `a`.
using Times = std::map<Key, TimeChange>;

/// Enough for a median, and few enough to walk a large trace once for each.
constexpr std::size_t mostSampledCalls = 15;

Times nodeTimes(const Run& run, const SavedGraph& saved, const Scope& scope, bool gpuTime) {
    const Trace& trace = run.trace;
    std::vector<EventId> events;
    for (EventId id = 1; id <= trace.events.size(); ++id)
        if (trace.events[id].kind == EventKind::Node && scope.holds(trace.events[id]))
            events.push_back(id);
    std::ranges::stable_sort(events, {}, [&](EventId id) { return trace.events[id].start; });
    NodeCosts uncounted = nodeCosts(trace, scope);
    // Fallbacks and unrolled loops copy an op, differently in each run, so its copies share a row.
    std::map<std::pair<std::string, ir::NodeId>, int> numbers;
    std::map<std::string, int> earlier;
    Times times;
    for (const EventId id : events) {
        const Event& event = trace.events[id];
        const auto cost = uncounted.extract(event.node);
        if (!cost)
            continue;
        const std::string& kind = trace.names[event.name];
        const std::string identity = kind + '\n' + identityOf(run.program, event.node);
        const ir::Graph::Index origin = saved.originOf(event.node);
        const auto [number, isNew] =
            numbers.try_emplace({identity, origin == ir::Graph::none ? event.node : saved[origin].id});
        if (isNew) {
            number->second = earlier[identity]++;
            times[{identity, number->second}] = {
                kind, kind, placeOf(run.program, event.node), {0, event.node, id}};
        }
        times[{identity, number->second}].a.ns += gpuTime ? cost.mapped().gpuNs : cost.mapped().hostNs;
    }
    return times;
}

Spent& spentOn(Times& times, const std::string& name) {
    return times.try_emplace({name, 0}, TimeChange{name, name}).first->second.a;
}

Times selfTimes(const Trace& trace, const Scope& scope, Subject subject) {
    Times times;
    for (const Statistics& row : statistics(trace, subject, scope))
        spentOn(times, trace.names[row.name]) = {static_cast<double>(row.selfNs), 0, row.longest};
    return times;
}

/// Each kernel, copy and memset counts for the innermost op around its launch.
Times gpuTimesOfOps(const Trace& trace, const Scope& scope) {
    Times times;
    for (const Event& work : trace.events) {
        const EventId op = work.onGpu() && scope.holds(work) ? owningOp(trace, work) : 0;
        if (op == 0)
            continue;
        Spent& spent = spentOn(times, trace.names[trace.events[op].name]);
        spent.ns += static_cast<double>(work.durationNs());
        spent.event = op;
    }
    return times;
}

/// Each row's median over the sampled calls, in which a call without it counts as 0. Sets of inputs are
/// weighted by their calls.
Times medianTimes(const Run& run, const std::function<Times(const Scope&)>& timesIn) {
    Times result;
    double calls = 0;
    for (const auto& [inputs, scopes] : sampleOfCalls(run)) {
        std::map<Key, std::vector<double>> samples;
        for (const Scope& scope : scopes) {
            for (auto& [key, row] : timesIn(scope)) {
                samples[key].push_back(std::exchange(row.a.ns, 0));
                result.try_emplace(key, row);
            }
        }
        for (auto& [key, times] : samples) {
            times.resize(scopes.size());
            result[key].a.ns += median(std::move(times)) * static_cast<double>(scopes.size());
        }
        calls += static_cast<double>(scopes.size());
    }
    for (auto& [key, row] : result)
        row.a.ns /= calls;
    return result;
}

/// Takes out of `a` the row that ran first among those of the same kind and module, whose line has been
/// edited.
Times::node_type takeEdited(Times& a, const Times& b, const Key& key) {
    const std::string stem = key.first.substr(0, key.first.rfind('\n') + 1);
    auto best = a.end();
    for (auto each = a.lower_bound({stem, 0});
         !stem.empty() && each != a.end() && each->first.first.starts_with(stem); ++each)
        if (!b.contains(each->first) && (best == a.end() || each->second.a.event < best->second.a.event))
            best = each;
    return best == a.end() ? Times::node_type() : a.extract(best);
}

std::vector<TimeChange> diffTimes(Times a, const Times& b) {
    std::vector<const Times::value_type*> inOrder;
    for (const auto& entry : b)
        inOrder.push_back(&entry);
    std::ranges::stable_sort(inOrder, {}, [](const auto* entry) { return entry->second.a.event; });
    std::vector<TimeChange> rows;
    for (const auto* entry : inOrder) {
        const auto& [key, row] = *entry;
        const auto match = a.contains(key) ? a.extract(key) : takeEdited(a, b, key);
        rows.push_back({row.name, row.label, row.place, match ? match.mapped().a : Spent(), row.a});
    }
    for (const auto& entry : a)
        rows.push_back(entry.second);
    std::erase_if(rows, [](const TimeChange& row) { return row.a.ns == 0 && row.b.ns == 0; });
    std::ranges::stable_sort(rows, std::greater(),
                             [](const TimeChange& row) { return std::abs(row.changeNs()); });
    return rows;
}

void shortenLabels(std::vector<TimeChange>& kernels) {
    std::vector<std::string_view> names;
    names.reserve(kernels.size());
    for (const TimeChange& row : kernels)
        names.emplace_back(row.name);
    for (std::size_t index = 0; std::string & label : labelKernels(names))
        kernels[index++].label = std::move(label);
}

} // namespace

void diffTimeSpent(const Run& a, const Run& b, SessionDiff& diff) {
    const bool gpuTime = diff.gpuBusy.has_value();
    const auto changesIn = [&](const std::function<Times(const Run&, const Scope&)>& times) {
        return diffTimes(medianTimes(a, std::bind_front(times, std::cref(a))),
                         medianTimes(b, std::bind_front(times, std::cref(b))));
    };
    const auto nodesOf = [&](const Run& run) {
        const SavedGraph saved(run.program);
        return medianTimes(run, [&](const Scope& call) { return nodeTimes(run, saved, call, gpuTime); });
    };
    if (diff.graphs)
        diff.nodes = diffTimes(nodesOf(a), nodesOf(b));
    diff.ops = changesIn([&](const Run& run, const Scope& call) {
        return gpuTime ? gpuTimesOfOps(run.trace, call) : selfTimes(run.trace, call, Subject::Ops);
    });
    diff.kernels = changesIn(
        [](const Run& run, const Scope& call) { return selfTimes(run.trace, call, Subject::Kernels); });
    shortenLabels(diff.kernels);
}

std::string identityOf(const ir::Program& program, ir::NodeId node) {
    if (node == 0)
        return {};
    return concat(ir::modulePath(program, ir::moduleOf(program, node)), '\n',
                  ir::sourceLine(program, ir::userFrame(program, node)));
}

std::string placeOf(const ir::Program& program, ir::NodeId node) {
    if (node == 0)
        return {};
    const std::string module = ir::modulePath(program, ir::moduleOf(program, node));
    return std::string(trim(module + ' ' + ir::sourceLabel(program, node)));
}

std::string inputsOf(const Run& run, CallId call) {
    // Traffic gives each call sizes of its own, and its calls are one sample.
    return run.isImported() || run.environment.contains("traffic") ? "" : run.trace.calls[call].inputs;
}

std::map<std::string, std::vector<Scope>> sampleOfCalls(const Run& run) {
    if (!run.trace.steps.empty()) {
        std::map<std::string, std::vector<Scope>> byKind;
        for (const std::string_view kind : kindsOfSteps(run.trace))
            for (const Scope steady = steadySteps(run.trace, kind); const StepId step : steady.steps)
                if (std::vector<Scope>& scopes = byKind[std::string(kind)]; scopes.size() < mostSampledCalls)
                    scopes.push_back({.steps = {step}});
        return byKind;
    }
    const std::vector<CallId> steady = steadyCalls(run.trace).calls;
    if (steady.empty())
        return {{"", {Scope()}}};
    std::map<std::string, std::vector<Scope>> sample;
    const std::size_t count = std::min(steady.size(), mostSampledCalls);
    for (std::size_t index = 0; index < count; ++index) {
        const CallId call = steady[(2 * index + 1) * steady.size() / (2 * count)];
        sample[inputsOf(run, call)].push_back({{call}});
    }
    return sample;
}

std::string formatChange(double nanoseconds) {
    const std::int64_t whole = std::llround(nanoseconds);
    return (whole > 0 ? "+" : whole < 0 ? "-" : "") + formatDuration(std::abs(whole));
}

std::string formatRelativeChange(const TimeChange& row) {
    if (row.a.ns == 0)
        return "new";
    if (row.b.event == 0)
        return "gone";
    return formatFactor(row.b.ns / row.a.ns);
}

std::string formatFactor(double factor) {
    const double share = factor - 1;
    if (share >= 9)
        return formatCount(std::llround(share + 1)) + "×";
    return (share > 0 ? "+" : share < 0 ? "-" : "") + formatShare(std::abs(share));
}

std::string formatSpent(const Spent& spent) {
    return spent.event == 0 ? "–" : formatDuration(std::llround(spent.ns));
}

} // namespace fusescope::analysis
