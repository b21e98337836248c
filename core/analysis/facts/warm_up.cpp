#include "core/analysis/facts/warm_up.h"

#include "core/analysis/sums/scope.h"
#include "core/support/median.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

namespace fusescope::analysis {

WarmUp::WarmUp(const run::Run& run) {
    const CallStates states(run);
    settledAt = states.settledAt();
    for (run::CallId id = 0; const run::Call& call : run.trace.calls) {
        compileNs += call.passesNs + call.compilationNs;
        settleNs += ++id < settledAt || settledAt == 0 ? call.durationNs() : 0;
        if (call.durationNs() > worstNs)
            std::tie(worstCall, worstNs) = std::pair(id, call.durationNs());
        std::set<std::string> properties;
        for (const run::GuardOutcome* failure : states.failures(id))
            if (states.of(id) != CallStates::State::FusedFallback &&
                properties.insert(failure->property).second)
                ++guardFailures[failure->property.empty() ? "unknown" : failure->property];
    }
    compilations = static_cast<int>(
        run.isCompiled() ? std::ranges::count(run.program.plans, ir::PlanKind::Frame, &ir::Plan::kind)
                         : std::ranges::count_if(run.program.passes, [](const ir::Pass& pass) {
                               return pass.stage == ir::Stage::Profiled;
                           }));
}

std::vector<std::pair<std::string, std::string>> WarmUp::inWords() const {
    std::vector<std::string> causes;
    causes.reserve(guardFailures.size());
    for (const auto& [property, calls] : guardFailures)
        causes.push_back(concat(formatCount(calls), " on ", property));
    return {
        {"Compilations", formatCount(compilations)},
        {"Guard failures", causes.empty() ? "none" : join(causes, ", ")},
        {"Settles at", settledAt != 0 ? concat("call ", settledAt) : "never"},
        {"Time to settle", settledAt != 0 ? formatDuration(settleNs) : "over " + formatDuration(settleNs)},
        {"Worst call", concat(formatDuration(worstNs), ", call ", worstCall)}};
}

std::string whyCallTookItsTime(const run::Run& run, const CallStates& states, run::CallId call) {
    const run::Call& row = run.trace.calls[call];
    std::vector<std::int64_t> steady;
    std::vector<std::int64_t> alike;
    for (const run::Call& each : run.trace.calls) {
        if (isSteady(each))
            steady.push_back(each.durationNs());
        if (isSteady(each) && each.inputs == row.inputs && &each != &row)
            alike.push_back(each.durationNs());
    }
    const std::int64_t usual = median(steady);
    const std::string times = concat("Call ", call, " took ", formatDuration(row.durationNs()));
    const bool isSlow = usual > 0 && 2 * row.durationNs() > 3 * usual;
    std::vector<std::string> causes;
    if (const std::string why = states.whyGuardFailed(call);
        !why.empty() && (!isSteady(row) || row.groupsRun == 0))
        causes.push_back(concat("a guard failed (", why, ')'));
    if (row.passesNs + row.compilationNs > 0)
        causes.push_back(concat("it compiled for ", formatDuration(row.passesNs + row.compilationNs)));
    if (row.profiled)
        causes.emplace_back("it ran op by op to be profiled");
    if (row.graphsRecorded > 0)
        causes.emplace_back("it recorded a CUDA graph");
    if (causes.empty() && !isSlow)
        return times + ", as usual.";
    if (causes.empty() && !alike.empty() && 2 * row.durationNs() <= 3 * median(alike))
        causes.emplace_back("so do the other calls with its inputs");
    else if (causes.empty() && !run.isImported() && row.isInFull() &&
             !std::ranges::all_of(run.trace.calls, &run::Call::isInFull))
        causes.emplace_back("its timeline was being recorded");
    else if (causes.empty())
        causes.emplace_back(
            "nothing was compiled in it, so its inputs, its values or the machine are the cause");
    return concat(times, isSlow ? concat(", where ", formatDuration(usual), " is usual") : "", ": ",
                  join(causes, ", and "), '.');
}

} // namespace fusescope::analysis
