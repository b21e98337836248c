#include "core/analysis/session_diff.h"

#include "core/analysis/call_changes.h"
#include "core/analysis/estimate/gpu_estimate.h"
#include "core/analysis/facts/call_states.h"
#include "core/analysis/facts/estimate.h"
#include "core/analysis/facts/recompilations.h"
#include "core/analysis/time_changes.h"
#include "core/ir/compile/failed_guard.h"
#include "core/ir/compile/graph_breaks.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace fusescope::analysis {
namespace {

using namespace run;

std::map<std::string, std::string> factsOf(const Run& run) {
    std::map<std::string, std::string> facts = run.environment;
    facts.erase("start_ns"); // It differs between any two traces.
    facts.erase("startup_ns");
    facts.erase("verified"); // It counts calls, which differ between most runs.
    facts.erase("inputs_chosen");
    facts["device"] = deviceKind(run);
    std::vector<std::string> inputs;
    for (const Call& call : run.trace.calls)
        if (run.origin == Origin::Capture && (inputs.empty() || inputs.back() != call.inputs))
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

/// A fallback or a recompilation compiles the same ops again for other inputs, which is neither a gain nor a
/// loss of fusion.
std::vector<LoneGroup> groupsOnlyIn(const ir::Program& program, const ir::Program& other) {
    const auto keyOf = [](const ir::Program& owner, const ir::Group& group) {
        std::vector<std::string> ops = group.ops;
        std::ranges::sort(ops);
        return ir::modulePath(owner, ir::moduleOf(owner, group.node)) + '\n' + join(ops, " ");
    };
    const auto isRepeat = [](const ir::Program& owner, const ir::Group& group) {
        const ir::PlanId frame = ir::enclosingPlan(owner, group.plan, ir::PlanKind::Frame);
        return frame != 0 ? owner.plans[frame].recompilation > 0
                          : ir::enclosingPlan(owner, group.plan, ir::PlanKind::Fallback) != 0;
    };
    std::map<std::string, int> unmatched;
    for (const ir::Group& group : other.groups)
        unmatched[keyOf(other, group)] += isRepeat(other, group) ? 0 : 1;
    std::vector<LoneGroup> lone;
    for (ir::GroupId id = 1; id <= program.groups.size(); ++id)
        if (const ir::Group& group = program.groups[id];
            !isRepeat(program, group) && unmatched[keyOf(program, group)]-- <= 0)
            lone.push_back({id, group.node, group.ops, placeOf(program, group.node)});
    return lone;
}

/// An edit moves lines or rewrites them, so a break is the same if its cause and its function are.
std::vector<LoneBreak> breaksOnlyIn(const ir::Program& program, const ir::Program& other) {
    const auto distinct = [](const ir::Program& owner) {
        std::map<std::pair<std::string, std::string>, LoneBreak> breaks; // By that key, and then by place.
        for (const ir::GraphBreak& broken : owner.breaks) {
            const ir::LocationId line = ir::userFrameAt(owner, broken.location);
            const std::string cause(ir::causeOf(broken).words);
            const std::string place = ir::locationLabel(owner, line);
            breaks.try_emplace({cause + (line != 0 ? owner.locations[line].function : ""), place},
                               LoneBreak{ir::endOfPlan(owner, broken.plan), place, cause});
        }
        return breaks;
    };
    std::map<std::string, int> unmatched;
    for (const auto& entry : distinct(other))
        ++unmatched[entry.first.first];
    std::vector<LoneBreak> lone;
    for (const auto& [key, broken] : distinct(program))
        if (unmatched[key.first]-- <= 0)
            lone.push_back(broken);
    return lone;
}

std::vector<GuardChange> diffGuards(const Run& a, const Run& b) {
    std::vector<GuardChange> rows;
    std::vector<std::set<std::string>> values;
    // A row is known by its line's text and by its line's number, since an edit changes one or the other.
    std::map<std::string, std::size_t> positions;
    const auto count = [&](const Run& run, std::int64_t GuardChange::*failures,
                           ir::NodeId GuardChange::*node) {
        for (const GuardOutcome& outcome : run.trace.guardOutcomes) {
            if (outcome.failures == 0)
                continue;
            const ir::NodeId guard = run.program.guards[outcome.guard].node;
            const std::string& expression = run.program.guards[outcome.guard].expression;
            const std::string place =
                guard != 0 ? placeOf(run.program, guard) : ir::readFailedGuard(expression).subject;
            const auto byNumber = positions.find(outcome.property + place);
            const std::size_t at =
                positions
                    .try_emplace(
                        concat(outcome.property, '\n', guard != 0 ? identityOf(run.program, guard) : place),
                        byNumber == positions.end() ? rows.size() : byNumber->second)
                    .first->second;
            positions.try_emplace(outcome.property + place, at);
            if (at == rows.size()) {
                rows.push_back({place, reasonOf(outcome)});
                values.emplace_back();
            }
            values[at].insert(outcome.actual);
            rows[at].*failures += outcome.failures;
            rows[at].*node = rows[at].*node != 0 ? rows[at].*node : guard;
        }
    };
    count(a, &GuardChange::a, &GuardChange::nodeA);
    count(b, &GuardChange::b, &GuardChange::nodeB);
    for (std::size_t at = 0; at < rows.size(); ++at)
        if (values[at].size() > 1)
            rows[at].reason += concat("; and ", plural(std::ssize(values[at]) - 1, "other value"));
    std::ranges::stable_sort(rows, std::greater(),
                             [](const GuardChange& row) { return std::abs(row.b - row.a); });
    return rows;
}

std::string inWords(const PerCall& times, bool ofGpu, const char* unit) {
    const auto shown = [](double time) {
        return time > 0 ? formatDuration(std::llround(time)) : "not measured";
    };
    return concat(ofGpu ? "GPU busy time" : "Time", " per ", unit, ": ", shown(times.aNs), " in A, ",
                  shown(times.bNs), " in B.");
}

/// A change that the median call does not show: of one function among several, or of a few calls.
std::vector<std::string> hiddenSlowdowns(const SessionDiff& diff) {
    std::vector<std::string> sentences;
    if (diff.isBeyondNoise && diff.changePercent() > 0)
        return sentences;
    for (const FunctionChange& row : diff.functions) {
        if (row.isNegligible || !row.showsNoise())
            continue;
        if (row.usual.low > noiseFloor && diff.functions.size() > 1)
            sentences.push_back(
                concat("In ", row.name, " B is slower: ", formatFactor(row.usual.factor), '.'));
        else if (row.inAll.low > noiseFloor)
            sentences.push_back(concat("Some of B's calls", row.name.empty() ? "" : " of " + row.name,
                                       " are slower, and the total is ", formatFactor(row.inAll.factor),
                                       '.'));
    }
    return sentences;
}

} // namespace

SessionDiff diffRuns(const Run& a, const Run& b, int rivals) {
    SessionDiff diff;
    diff.environment = diffFacts(a, b);
    diffCalls(a, b, rivals, diff);
    // A plan that came from a cache has none of Inductor's graphs.
    const auto hasGraphs = [](const ir::Program& program) {
        return !program.passes.empty() && !hasCachedGraphs(program);
    };
    diff.graphs = hasGraphs(a.program) && hasGraphs(b.program);
    if (diff.graphs) {
        diff.groupsGained = groupsOnlyIn(b.program, a.program);
        diff.groupsLost = groupsOnlyIn(a.program, b.program);
        diff.guardFailures = diffGuards(a, b);
    }
    if (a.isCompiled() && b.isCompiled()) {
        diff.breaksGained = breaksOnlyIn(b.program, a.program);
        diff.breaksLost = breaksOnlyIn(a.program, b.program);
        diff.recompilations.emplace(recompilationsOf(a).size(), recompilationsOf(b).size());
        diff.cacheMisses = cacheMissesBetween(a, b);
    }
    if (!a.isImported() && !b.isImported() && !a.trace.calls.empty() && !b.trace.calls.empty())
        diff.warmUps.emplace(a, b);
    if (const auto before = settledLaunches(a), after = settledLaunches(b); before && after)
        diff.launches.emplace(*before, *after);
    const auto [stepOfA, stepOfB] = likeSettledSteps(a, b);
    if (const auto before = estimateOfPreview(a, stepOfA), after = estimateOfPreview(b, stepOfB);
        before && after && a.setup.virtualGpu == b.setup.virtualGpu)
        diff.estimates.emplace(before->step(), after->step());
    diff.memory = memoryChangeBetween(a, b);
    diffTimeSpent(a, b, diff);
    return diff;
}

std::optional<double> SessionDiff::changePercent() const {
    if (!incomparable.empty())
        return std::nullopt;
    return (judged().bNs - judged().aNs) * 100 / judged().aNs;
}

std::string SessionDiff::verdict() const {
    return !incomparable.empty()                              ? ""
           : isBeyondNoise && changePercent() < 0             ? "faster"
           : isBeyondNoise || !hiddenSlowdowns(*this).empty() ? "slower"
                                                              : "within noise";
}

std::string SessionDiff::compileRegression(bool ofBreaks, bool ofRecompilations) const {
    std::vector<std::string> worse;
    if (ofBreaks && !breaksGained.empty())
        worse.push_back(plural(std::ssize(breaksGained), "new graph break"));
    if (ofRecompilations && recompilations && recompilations->second > recompilations->first)
        worse.push_back(plural(recompilations->second - recompilations->first, "more recompilation"));
    return worse.empty() ? "" : concat("B has ", join(worse, " and "), '.');
}

std::vector<FactChange> SessionDiff::figuresInWords() const {
    std::vector<FactChange> rows;
    if (warmUps) {
        const auto after = warmUps->second.inWords();
        for (const auto& [name, before] : warmUps->first.inWords())
            rows.push_back({name, before, after[rows.size()].second});
    }
    for (const FunctionChange& row : functions) {
        const auto inWords = [&](double median, double total, std::int64_t calls) {
            return concat("typically ", formatDuration(std::llround(median)), "; ", plural(calls, unit()),
                          " in ", formatDuration(std::llround(total)));
        };
        rows.push_back({row.name.empty() ? "Steady calls" : row.name,
                        inWords(row.median.aNs, row.total.aNs, row.callsA),
                        inWords(row.median.bNs, row.total.bNs, row.callsB)});
    }
    if (launches)
        rows.push_back({bySteps ? "Launches per step" : "Launches per call", launches->first.inWords(),
                        launches->second.inWords()});
    if (estimates)
        rows.push_back({"Estimated on the GPU", estimates->first.inWords(), estimates->second.inWords()});
    if (memory)
        rows.push_back({"Peak memory", formatMemory(memory->peakA), formatMemory(memory->peakB)});
    return rows;
}

std::string SessionDiff::headline() const {
    const std::string times =
        (estimates ? concat("Estimated time per ", unit(), ": ", estimates->first.inWords(), " in A, ",
                            estimates->second.inWords(), " in B. The other times are this CPU's. ")
                   : "") +
        inWords(judged(), judgedByGpu, unit());
    const std::optional<double> percent = changePercent();
    if (!percent)
        return times + " These cannot be compared.";
    const std::vector<std::string> hidden = hiddenSlowdowns(*this);
    if (!hidden.empty() && !isBeyondNoise)
        return concat(times, ' ', join(hidden, " "));
    if (*percent == 0)
        return times + " There is no change.";
    if (!isBeyondNoise)
        return times +
               (isNoiseUnknown ? " The difference may be noise." : " The difference is within noise.");
    return concat(times, " B takes ", formatShare(std::abs(*percent) / 100),
                  *percent > 0 ? " more." : " less.", hidden.empty() ? "" : " ", join(hidden, " "));
}

std::string SessionDiff::remarks() const {
    std::vector<std::string> sentences = incomparable.empty() ? caveats : std::vector{incomparable};
    if (!compileRegression().empty())
        sentences.insert(sentences.begin(), compileRegression());
    if (gpuBusy)
        sentences.push_back(inWords(judgedByGpu ? call : *gpuBusy, !judgedByGpu, unit()));
    if (memory && memory->isMarked())
        sentences.push_back(memory->inWords("B"));
    return join(sentences, " ");
}

} // namespace fusescope::analysis
