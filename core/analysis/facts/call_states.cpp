#include "core/analysis/facts/call_states.h"

#include "core/analysis/facts/recompilations.h"
#include "core/analysis/sums/scope.h"
#include "core/support/median.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <set>

namespace fusescope::analysis {
namespace {

using State = CallStates::State;

struct StateWords {
    const char* name;
    const char* meaning;
};

/// In the order of State.
constexpr std::array<StateWords, 14> stateWords{{
    {"profiling", "It ran op by op, recording the shapes and dtypes that it saw."},
    {"optimizing", "It ran the passes before running the result, and compiled no kernel."},
    {"compiling", "It ran the compiler's passes and built kernels before running them."},
    {"fused", "Its guards passed, and it ran the optimized graph with its fusion groups."},
    {"unfused", "It ran no fusion group."},
    {"guard failed", "A guard failed, so its fallback ran op by op and was profiled afresh."},
    {"fallback", "A guard failed, so its fallback ran, with no fusion group."},
    {"fused in fallback", "A guard failed, and its fallback had been specialized for these inputs."},
    {"recompiling", "No plan's guards passed, so Dynamo compiled the function again."},
    {"recording", "It recorded a CUDA graph, for later calls to replay."},
    {"raised", "The model raised an exception."},
    {"step", "Only its time and its events are known, and not what the compiler did in it."},
    {"eager", "It called no compiled code."},
    {"mostly eager", "It called compiled code, but most of its work ran outside the compiled graphs."},
}};

State stateOf(const run::Call& call, bool guardFailed, bool isCached) {
    if (!call.error.empty())
        return State::Raised;
    if (call.plansCompiled > 0)
        return guardFailed ? State::Recompiling : State::Compiling;
    if (call.graphsRecorded > 0)
        return State::RecordingGraph;
    if (call.groupsCompiled > 0)
        return State::Compiling;
    if (call.profiled)
        return guardFailed ? State::GuardFailed : State::Profiling;
    if (call.optimized)
        return State::Optimizing;
    if (guardFailed)
        return call.groupsRun > 0 ? State::FusedFallback : State::Fallback;
    return call.groupsRun > 0 || isCached ? State::Fused : State::Unfused;
}

std::string describeCall(const run::Call& call, const std::string& failure, bool isDynamos, bool isCached) {
    std::vector<std::string> parts;
    if (!failure.empty())
        parts.push_back("guard failed: " + failure);
    if (call.profiled)
        parts.emplace_back("profiled");
    if (call.optimized && call.plansCompiled == 0 && !(isDynamos && call.groupsCompiled > 0))
        parts.emplace_back(isDynamos ? "traced, and made no graph" : "optimized");
    if (call.graphsRecorded > 0)
        parts.push_back("recorded " + plural(call.graphsRecorded, "CUDA graph"));
    if (call.plansCompiled > 0)
        parts.push_back(concat("compiled ", plural(call.plansCompiled, "graph"),
                               isCached && call.groupsCompiled == 0
                                   ? " from PyTorch's cache"
                                   : " with " + plural(call.groupsCompiled, "group")));
    else if (call.groupsCompiled > 0)
        parts.push_back("compiled " + plural(call.groupsCompiled, "group"));
    else if (call.groupsRun > 0)
        parts.push_back("ran " + plural(call.groupsRun, "group"));
    if (!call.error.empty())
        parts.emplace_back("raised");
    return !parts.empty() ? join(parts, "; ") : isCached ? "ran graphs from PyTorch's cache" : "ran unfused";
}

} // namespace

CallStates::CallStates(const run::Run& run) {
    const auto& calls = run.trace.calls;
    const bool imported = run.isImported();
    const bool isCached = hasCachedGraphs(run.program);
    while (failures_.size() < calls.size())
        failures_.add({});
    for (const run::GuardOutcome& outcome : run.trace.guardOutcomes)
        if (outcome.failures > 0 && calls.has(outcome.call))
            failures_[outcome.call].push_back(&outcome);
    for (const Recompilation& cause : recompilationsOf(run))
        causesOfRecompiling_.try_emplace(cause.failure.call, cause.inWords());
    for (run::CallId call = 1; call <= calls.size(); ++call)
        states_.add(imported || (run.setup.printed && isSteady(calls[call]))
                        ? State::Step
                        : stateOf(calls[call], !failures_[call].empty(), isCached));
    // A call that raised says nothing about the plan.
    const run::CallId last = calls.size() - (!calls.empty() && !calls[calls.size()].error.empty() ? 1 : 0);
    for (run::CallId call = last; !imported && call > 0 && isSteady(calls[call]); --call)
        settledAt_ = call;
    findSpans(run);
    constexpr std::size_t mostSpans = 40;
    if ((spans_.size() > mostSpans || !run.setup.traffic.empty()) && !imported)
        joinSteadySpans(calls);
}

std::string CallStates::whyGuardFailed(run::CallId call) const {
    const auto cause = causesOfRecompiling_.find(call);
    return cause != causesOfRecompiling_.end() ? cause->second
           : failures_[call].empty()           ? ""
                                               : reasonOf(*failures_[call].front());
}

void CallStates::findSpans(const run::Run& run) {
    const Table<run::Call>& calls = run.trace.calls;
    const bool isCached = hasCachedGraphs(run.program);
    const auto describe = [&](run::CallId id) {
        return states_[id] == State::Step && run.setup.printed
                   ? "ran"
                   : describeCall(calls[id], whyGuardFailed(id), run.isCompiled(), isCached);
    };
    for (run::CallId first = 1, last = 1; first <= calls.size(); first = ++last) {
        const State state = states_[first];
        const std::string what = describe(first);
        // Such calls differ too much from each other for a median to speak for them.
        const bool isKeptApart = (state == State::Step && !run.setup.printed) || state == State::Compiling ||
                                 state == State::Recompiling || state == State::Optimizing;
        std::vector<std::int64_t> times{calls[first].durationNs()};
        while (!isKeptApart && last < calls.size() && calls[last + 1].inputs == calls[first].inputs &&
               describe(last + 1) == what)
            times.push_back(calls[++last].durationNs());
        spans_.push_back({first, last, state, median(std::move(times)), what});
    }
}

/// Inputs that keep changing would give a long run a span for each call.
void CallStates::joinSteadySpans(const Table<run::Call>& calls) {
    std::vector<Span> joined;
    const auto isCalm = [&](const Span& span) { return isSteady(calls[span.first]); };
    for (auto first = spans_.begin(); first != spans_.end();) {
        const auto end = std::max(first + 1, std::find_if_not(first, spans_.end(), isCalm));
        Span span = *first;
        span.last = std::prev(end)->last;
        if (end - first > 1) {
            std::map<State, int> counts;
            std::set<std::string_view> inputs;
            std::vector<std::int64_t> times;
            for (run::CallId id = span.first; id <= span.last; ++id) {
                ++counts[states_[id]];
                inputs.insert(calls[id].inputs);
                times.push_back(calls[id].durationNs());
            }
            span.state =
                std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
            span.medianNs = median(std::move(times));
            span.what = concat("compiled nothing, over ", plural(std::ssize(inputs), "kind"), " of input");
        }
        joined.push_back(std::move(span));
        first = end;
    }
    spans_ = std::move(joined);
}

std::string CallStates::Span::numbers() const {
    return first == last ? concat(first) : concat(first, '-', last);
}

bool hasCachedGraphs(const ir::Program& program) {
    return std::ranges::count(program.cacheLookups, ir::CacheResult::Hit, &ir::CacheLookup::result) > 0;
}

std::string reasonOf(const run::GuardOutcome& failure) {
    return concat(failure.property, ' ', failure.actual, ", not ", failure.expected);
}

const char* nameOf(State state) {
    return stateWords.at(static_cast<std::size_t>(state)).name;
}

const char* meaningOf(State state) {
    return stateWords.at(static_cast<std::size_t>(state)).meaning;
}

} // namespace fusescope::analysis
