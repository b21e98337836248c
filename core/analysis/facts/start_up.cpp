#include "core/analysis/facts/start_up.h"

#include "core/analysis/sums/scope.h"
#include "core/ir/node_names.h"
#include "core/ir/passes.h"
#include "core/run/spellings.h"
#include "core/run/steps.h"
#include "core/support/text.h"

#include <numeric>
#include <set>

namespace fusescope::analysis {
namespace {

constexpr std::array<PartWords, stageCount> stageWords{{
    {"", "Tracing", "Dynamo runs the Python symbolically, and builds guards", 0xe3b341},
    {"", "AOTAutograd", "It traces the ATen ops and the backward pass, and divides the two", 0xe07b1a},
    {"", "Inductor", "Its passes, lowering, scheduling and writing code, or loading from its cache",
     0x2563eb},
    {"", "Triton", "Building the GPU's kernels, or waiting for that", 0x0f9d8a},
    {"", "C++ compiler", "Building the CPU's kernels, or waiting for that", 0x5b9a2f},
    {"", "Autotuning", "Building and timing candidates for a kernel", 0x8b5cf6},
    {"", "CUDA graphs", "Recording them", 0xd667b8},
    {"", "Other backend work", "Imports and cache keys, or all the work of a backend other than Inductor",
     0x858b96},
}};

/// The time of the first stretch of steps or calls that compiled, and its last call.
std::pair<std::int64_t, run::CallId> firstStretch(const run::Run& run) {
    const run::Trace& trace = run.trace;
    std::set<run::CallId> compiling;
    for (const ir::CompileTime& time : run.program.compileTimes)
        if (time.call != 0)
            compiling.insert(time.call);
    std::pair<std::int64_t, run::CallId> stretch;
    const bool bySteps = !trace.steps.empty();
    for (Id id = 1; id <= (bySteps ? trace.steps.size() : trace.calls.size()); ++id) {
        const auto [first, last] = bySteps ? run::callsOfStep(trace, id) : std::pair(id, id);
        if (const auto next = compiling.lower_bound(first); next != compiling.end() && *next <= last)
            stretch = {stretch.first + (bySteps ? durationOf(trace, id) : trace.calls[id].durationNs()),
                       last};
        else if (stretch.second != 0)
            break;
    }
    return stretch;
}

/// A backward graph is stored with its forward graph by AOTAutograd, and by itself by Inductor.
std::map<ir::Cache, ir::CacheResult> answersFor(const ir::Program& program, ir::PlanId plan) {
    const ir::PlanId frame = ir::enclosingPlan(program, plan, ir::PlanKind::Frame);
    const bool isBackward = program.plans[plan].kind == ir::PlanKind::Backward;
    std::map<ir::Cache, ir::CacheResult> answers;
    for (const ir::CacheLookup& lookup : program.cacheLookups)
        if (lookup.plan == frame && (!isBackward || lookup.backward || lookup.cache == ir::Cache::Autograd))
            answers[lookup.cache] = std::max(answers[lookup.cache], lookup.result);
    return answers;
}

std::string aboutCaches(const run::Run& run) {
    const Table<ir::CacheLookup>& lookups = run.program.cacheLookups;
    if (std::ranges::count(lookups, ir::CacheResult::Ignored, &ir::CacheLookup::result) > 0)
        return " PyTorch's caches had graphs that Fusescope compiled anyway, to see their passes. `record "
               "--keep-caches` "
               "gives the true time.";
    return run.origin == run::Origin::Capture ? " A capture always starts cold." : "";
}

} // namespace

const PartWords& wordsFor(ir::CompileStage stage) {
    return stageWords.at(static_cast<std::size_t>(stage));
}

std::int64_t StartUp::Times::totalNs() const {
    return std::accumulate(ns.begin(), ns.end(), std::int64_t{0});
}

std::vector<ir::CompileStage> StartUp::Times::stages() const {
    std::vector<ir::CompileStage> used;
    for (std::size_t stage = 0; stage < stageCount; ++stage)
        if (ns.at(stage) > 0)
            used.push_back(static_cast<ir::CompileStage>(stage));
    return used;
}

StartUp::StartUp(const run::Run& run) {
    const ir::Program& program = run.program;
    if (program.compileTimes.empty())
        return;
    const auto [stretchNs, lastCall] = firstStretch(run);
    std::map<std::pair<bool, ir::PlanId>, Times> byPlan;
    for (const ir::CompileTime& time : program.compileTimes) {
        const auto stage = static_cast<std::size_t>(time.stage);
        // A region may have run plans that were compiled before it began.
        if (time.call == 0 && !run.isImported())
            continue;
        byPlan[{time.call > lastCall, time.plan}].ns.at(stage) += time.ns;
        whole.ns.at(stage) += time.call > lastCall ? 0 : time.ns;
    }
    for (const auto& [key, times] : byPlan)
        rows.push_back({times, key.second, key.first,
                        key.second != 0 ? ir::compiledPlanTitle(program, key.second) : "Outside every plan",
                        key.second != 0 ? cachesInWords(program, key.second) : ""});
    std::ranges::stable_sort(rows, {}, [](const Row& row) { return std::pair(row.isLater, -row.totalNs()); });
    if (rows.empty())
        return;
    // A step's end may be before that of the backward pass that it compiled.
    untilSteadyNs = stretchNs > 0 ? std::max(stretchNs, whole.totalNs()) : 0;
    headline = concat(
        "Compiling took ", formatDuration(whole.totalNs()),
        untilSteadyNs > 0 ? concat(" of the ", formatDuration(untilSteadyNs), " until the first steady ",
                                   run.trace.steps.empty() ? "call" : "step")
                          : "",
        '.', run.isVirtual() ? " A GPU adds the time to build and tune its kernels." : "", aboutCaches(run));
}

std::optional<ir::CacheResult> cacheResultOf(const ir::Program& program, ir::PlanId plan) {
    std::optional<ir::CacheResult> worst;
    for (const auto& entry : answersFor(program, plan))
        worst = std::max(worst.value_or(entry.second), entry.second);
    return worst == ir::CacheResult::Ignored ? std::nullopt : worst;
}

std::string cachesInWords(const ir::Program& program, ir::PlanId plan) {
    std::vector<std::string> words;
    for (const auto& [cache, result] : answersFor(program, plan))
        words.push_back(concat(nameInWords(cache), ' ',
                               result == ir::CacheResult::Ignored ? "would hit" : run::nameOf(result)));
    return join(words, ", ");
}

const char* nameInWords(ir::Cache cache) {
    return cache == ir::Cache::Autograd ? "AOTAutograd" : "Inductor";
}

} // namespace fusescope::analysis
