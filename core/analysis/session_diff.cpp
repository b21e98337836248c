#include "core/analysis/session_diff.h"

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

/// By the text of its line, since an edit above it changes the number.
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

/// A trace without steps counts as one call.
double callsIn(const Scope& scope) {
    return static_cast<double>(std::max<std::size_t>(scope.calls.size(), 1));
}

std::string deviceKind(const Run& run) {
    if (run.device == Device::Cuda || run.gpuMeasured)
        return "GPU";
    return run.device == Device::Preview ? "CPU (preview)" : "CPU";
}

struct Quartiles {
    double low = 0;
    double median = 0;
    double high = 0;
};

/// Taken for each set of inputs and weighted by its calls, so that neither an outlier nor a set decides.
Quartiles quartilesOf(std::map<std::string, std::vector<std::int64_t>> byInputs) {
    Quartiles sum;
    double calls = 0;
    for (auto& entry : byInputs) {
        std::vector<std::int64_t>& times = entry.second;
        std::ranges::sort(times);
        const std::size_t count = times.size();
        const auto weighted = [&](std::size_t rank) {
            return static_cast<double>(times[rank]) * static_cast<double>(count);
        };
        sum.low += weighted(count / 4);
        sum.median += (weighted((count - 1) / 2) + weighted(count / 2)) / 2;
        sum.high += weighted(count - 1 - count / 4);
        calls += static_cast<double>(count);
    }
    return {sum.low / calls, sum.median / calls, sum.high / calls};
}

bool hasRounds(const Run& run) {
    return !run.measurements.empty() && !run.measurements[1].roundsNs.empty();
}

Quartiles callTime(const Run& run, bool inRounds) {
    const Trace& trace = run.trace;
    std::map<std::string, std::vector<std::int64_t>> byInputs;
    if (inRounds)
        return quartilesOf({{"", run.measurements[1].roundsNs}});
    for (const CallId call : steadyCalls(trace).calls)
        byInputs[run.device == Device::Imported ? "" : trace.calls[call].inputs].push_back(
            trace.calls[call].durationNs());
    if (byInputs.empty() && !trace.events.empty())
        byInputs[""] = {std::ranges::max(trace.events, {}, &Event::end).end -
                        std::ranges::min(trace.events, {}, &Event::start).start};
    return byInputs.empty() ? Quartiles() : quartilesOf(std::move(byInputs));
}

double busyPerCall(const Trace& trace) {
    const Scope scope = steadyCalls(trace);
    return static_cast<double>(summarizeGpu(trace, scope).busyNs) / callsIn(scope);
}

std::string whyUntimed(const Run& run, const char* side, double time) {
    if (run.outcome != Outcome::Completed)
        return concat(side, " did not complete.");
    if (time <= 0)
        return concat("Nothing was timed in ", side, '.');
    if (!run.trace.calls.empty() && std::ranges::none_of(run.trace.calls, isSteady))
        return concat(side, " has no steady call: it ended while warming up.");
    return {};
}

std::string whyIncomparable(const Run& a, const Run& b, const PerCall& times) {
    for (const std::string& reason : {whyUntimed(a, "A", times.aNs), whyUntimed(b, "B", times.bNs)})
        if (!reason.empty())
            return reason;
    if (deviceKind(a) != deviceKind(b))
        return concat("A has ", deviceKind(a), " times and B has ", deviceKind(b), " times.");
    if (a.trace.calls.empty() != b.trace.calls.empty())
        return concat(a.trace.calls.empty() ? 'A' : 'B',
                      " has no profiler steps, so its time is the whole trace's and not one call's.");
    return {};
}

void diffCalls(const Run& a, const Run& b, SessionDiff& diff) {
    const bool inRounds = hasRounds(a) && hasRounds(b);
    const Quartiles before = callTime(a, inRounds);
    const Quartiles after = callTime(b, inRounds);
    diff.call = {before.median, after.median};
    const bool twoProfilers = (a.device == Device::Imported) != (b.device == Device::Imported);
    if (a.gpuMeasured && b.gpuMeasured)
        diff.gpuBusy = {busyPerCall(a.trace), busyPerCall(b.trace)};
    diff.judgedByGpu = diff.gpuBusy && (twoProfilers || a.trace.calls.empty());
    diff.incomparable = whyIncomparable(a, b, diff.judged());
    if (!diff.incomparable.empty())
        return;
    if (!diff.judgedByGpu && before.median != after.median && before.low <= after.high &&
        after.low <= before.high)
        diff.caveats.emplace_back("The two runs' times overlap, so this may be noise.");
    if (a.device == Device::Preview)
        diff.caveats.emplace_back(
            "A preview runs each group op by op on the CPU, so its times say nothing of what fusion gains.");
    if (a.trace.calls.empty())
        diff.caveats.emplace_back("Neither trace has profiler steps, so each counts as one call.");
    if (twoProfilers && !diff.judgedByGpu)
        diff.caveats.emplace_back("Each includes the cost of its own profiler.");
    const auto inputs = std::ranges::find(diff.environment, "inputs", &FactChange::key);
    if (!twoProfilers && inputs != diff.environment.end())
        diff.caveats.emplace_back("Their inputs differ.");
}

std::map<std::string, std::string> factsOf(const Run& run) {
    std::map<std::string, std::string> facts = run.environment;
    facts.erase("start_ns"); // It differs between any two traces.
    facts.erase("inputs_chosen");
    facts["device"] = deviceKind(run);
    std::vector<std::string> inputs;
    for (const Call& call : run.trace.calls)
        if (run.device != Device::Imported && (inputs.empty() || inputs.back() != call.inputs))
            inputs.push_back(call.inputs);
    facts["inputs"] = join(inputs, "; ");
    return facts;
}

std::vector<FactChange> diffFacts(const Run& a, const Run& b) {
    std::map<std::string, FactChange> facts;
    for (const auto& [key, value] : factsOf(a))
        facts[key].a = value;
    for (const auto& [key, value] : factsOf(b))
        facts[key].b = value;
    std::vector<FactChange> changes;
    for (const auto& [key, fact] : facts)
        if (fact.a != fact.b)
            changes.push_back({key, fact.a, fact.b});
    std::stable_partition(changes.begin(), changes.end(),
                          [](const FactChange& row) { return !row.a.empty() && !row.b.empty(); });
    return changes;
}

std::vector<LoneGroup> groupsOnlyIn(const ir::Program& program, const ir::Program& other) {
    const auto keyOf = [](const ir::Program& owner, const ir::Group& group) {
        return ir::modulePath(owner, ir::moduleOf(owner, group.node)) + '\n' + join(group.ops, " ");
    };
    std::map<std::string, int> unmatched;
    for (const ir::Group& group : other.groups)
        ++unmatched[keyOf(other, group)];
    std::vector<LoneGroup> lone;
    for (ir::GroupId id = 1; id <= program.groups.size(); ++id)
        if (const ir::Group& group = program.groups[id]; unmatched[keyOf(program, group)]-- <= 0)
            lone.push_back({id, group.node, group.ops, placeOf(program, group.node)});
    return lone;
}

std::vector<GuardChange> diffGuards(const Run& a, const Run& b) {
    std::vector<GuardChange> rows;
    std::map<std::string, std::size_t> positions;
    const auto count = [&](const Run& run, std::int64_t GuardChange::*failures,
                           ir::NodeId GuardChange::*node) {
        for (const GuardOutcome& outcome : run.trace.guardOutcomes) {
            if (outcome.failures == 0)
                continue;
            const ir::NodeId guard = run.program.guards[outcome.guard].node;
            GuardChange row{placeOf(run.program, guard),
                            concat(outcome.property, ' ', outcome.actual, ", not ", outcome.expected)};
            const std::size_t at =
                positions.try_emplace(row.reason + identityOf(run.program, guard), rows.size()).first->second;
            if (at == rows.size())
                rows.push_back(std::move(row));
            rows[at].*failures += outcome.failures;
            rows[at].*node = guard;
        }
    };
    count(a, &GuardChange::a, &GuardChange::nodeA);
    count(b, &GuardChange::b, &GuardChange::nodeB);
    std::ranges::stable_sort(rows, std::greater(),
                             [](const GuardChange& row) { return std::abs(row.b - row.a); });
    return rows;
}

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

std::string inWords(const PerCall& times, bool ofGpu) {
    const auto shown = [](double time) { return time > 0 ? formatDuration(std::llround(time)) : "none"; };
    return concat(ofGpu ? "GPU busy time" : "Time", " per call: ", shown(times.aNs), " in A, ",
                  shown(times.bNs), " in B.");
}

} // namespace

SessionDiff diffRuns(const Run& a, const Run& b) {
    SessionDiff diff;
    diff.environment = diffFacts(a, b);
    diffCalls(a, b, diff);
    const bool gpuTime = diff.gpuBusy.has_value();
    diff.graphs = !a.program.passes.empty() && !b.program.passes.empty();
    if (diff.graphs) {
        diff.groupsGained = groupsOnlyIn(b.program, a.program);
        diff.groupsLost = groupsOnlyIn(a.program, b.program);
        diff.guardFailures = diffGuards(a, b);
        diff.nodes = diffTimes(nodeTimes(a, gpuTime), nodeTimes(b, gpuTime));
    }
    diff.ops = gpuTime ? diffTimes(gpuTimesOfOps(a.trace), gpuTimesOfOps(b.trace))
                       : diffTimes(selfTimes(a.trace, Subject::Ops), selfTimes(b.trace, Subject::Ops));
    diff.kernels = diffTimes(selfTimes(a.trace, Subject::Kernels), selfTimes(b.trace, Subject::Kernels));
    shortenLabels(diff.kernels);
    return diff;
}

std::optional<double> SessionDiff::changePercent() const {
    if (!incomparable.empty())
        return std::nullopt;
    return (judged().bNs - judged().aNs) * 100 / judged().aNs;
}

std::string SessionDiff::headline() const {
    const std::string times = inWords(judged(), judgedByGpu);
    const std::optional<double> percent = changePercent();
    if (!percent)
        return times + " These cannot be compared.";
    if (*percent == 0)
        return times + " There is no change.";
    return concat(times, " B takes ", formatShare(std::abs(*percent) / 100),
                  *percent > 0 ? " more." : " less.");
}

std::string SessionDiff::remarks() const {
    std::vector<std::string> sentences = incomparable.empty() ? caveats : std::vector{incomparable};
    if (gpuBusy)
        sentences.push_back(inWords(judgedByGpu ? call : *gpuBusy, !judgedByGpu));
    return join(sentences, " ");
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
