#include "core/analysis/time_changes.h"

#include "core/analysis/gpu_summary.h"
#include "core/analysis/kernel_labels.h"
#include "core/analysis/node_costs.h"
#include "core/analysis/statistics.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>

namespace fusescope::analysis {
namespace {

using namespace profiler;

/// What makes two rows the same in both runs, and how many such came before.
using Key = std::pair<std::string, int>;
/// Each row has only its `a`.
using Times = std::map<Key, TimeChange>;

Times nodeTimes(const Run& run, bool gpuTime) {
    const Trace& trace = run.trace;
    const Scope scope = steadyCalls(trace);
    std::vector<EventId> events;
    for (EventId id = 1; id <= trace.events.size(); ++id)
        if (trace.events[id].kind == EventKind::Node && scope.holds(trace.events[id]))
            events.push_back(id);
    std::ranges::stable_sort(events, {}, [&](EventId id) { return trace.events[id].start; });
    NodeCosts uncounted = nodeCosts(trace, scope);
    std::map<std::string, int> earlier;
    Times times;
    for (const EventId id : events) {
        const Event& event = trace.events[id];
        const auto cost = uncounted.extract(event.node);
        if (!cost)
            continue;
        const std::string& kind = trace.names[event.name];
        const std::string identity = kind + '\n' + identityOf(run.program, event.node);
        times[{identity, earlier[identity]++}] = {
            kind,
            kind,
            placeOf(run.program, event.node),
            {gpuTime ? cost.mapped().gpuNs : cost.mapped().hostNs, event.node, id}};
    }
    return times;
}

Spent& spentOn(Times& times, const std::string& name) {
    return times.try_emplace({name, 0}, TimeChange{name, name}).first->second.a;
}

Times selfTimes(const Trace& trace, Subject subject) {
    const Scope scope = steadyCalls(trace);
    Times times;
    for (const Statistics& row : statistics(trace, subject, scope))
        spentOn(times, trace.names[row.name]) = {static_cast<double>(row.selfNs) / callsIn(scope), 0,
                                                 row.longest};
    return times;
}

/// Each kernel, copy and memset counts for the innermost op around its launch.
Times gpuTimesOfOps(const Trace& trace) {
    const Scope scope = steadyCalls(trace);
    Times times;
    for (const Event& work : trace.events) {
        const EventId op = work.onGpu() && scope.holds(work) ? owningOp(trace, work) : 0;
        if (op == 0)
            continue;
        Spent& spent = spentOn(times, trace.names[trace.events[op].name]);
        spent.ns += static_cast<double>(work.durationNs()) / callsIn(scope);
        spent.event = op;
    }
    return times;
}

std::vector<TimeChange> diffTimes(Times a, const Times& b) {
    std::vector<TimeChange> rows;
    for (const auto& [key, row] : b) {
        const auto match = a.extract(key);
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
    if (diff.graphs)
        diff.nodes = diffTimes(nodeTimes(a, gpuTime), nodeTimes(b, gpuTime));
    diff.ops = gpuTime ? diffTimes(gpuTimesOfOps(a.trace), gpuTimesOfOps(b.trace))
                       : diffTimes(selfTimes(a.trace, Subject::Ops), selfTimes(b.trace, Subject::Ops));
    diff.kernels = diffTimes(selfTimes(a.trace, Subject::Kernels), selfTimes(b.trace, Subject::Kernels));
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

double callsIn(const Scope& scope) {
    return static_cast<double>(std::max<std::size_t>(scope.calls.size(), 1));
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
    const double share = row.changeNs() / row.a.ns;
    if (share >= 9)
        return formatCount(std::llround(share + 1)) + "×";
    return (share > 0 ? "+" : share < 0 ? "-" : "") + formatShare(std::abs(share));
}

std::string formatSpent(const Spent& spent) {
    return spent.event == 0 ? "–" : formatDuration(std::llround(spent.ns));
}

} // namespace fusescope::analysis
