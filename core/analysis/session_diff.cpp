#include "core/analysis/session_diff.h"

#include "core/analysis/gpu_summary.h"
#include "core/analysis/time_changes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>

namespace fusescope::analysis {
namespace {

using namespace profiler;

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
    diff.graphs = !a.program.passes.empty() && !b.program.passes.empty();
    if (diff.graphs) {
        diff.groupsGained = groupsOnlyIn(b.program, a.program);
        diff.groupsLost = groupsOnlyIn(a.program, b.program);
        diff.guardFailures = diffGuards(a, b);
    }
    diffTimeSpent(a, b, diff);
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

} // namespace fusescope::analysis
