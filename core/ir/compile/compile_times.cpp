#include "core/ir/compile/compile_times.h"

#include "core/ir/passes.h"
#include "core/support/text.h"

#include <map>
#include <set>

namespace fusescope::ir {
namespace {

/// The first with a sign in the timer's name counts.
constexpr std::pair<CompileStage, std::string_view> signsOfStages[] = {
    {CompileStage::Autotuning, "autotuning|_precompiling|benchmark|coordinate_descent"},
    {CompileStage::GraphRecording, "CUDAGraph|cudagraphify"},
    {CompileStage::Triton,
     "async_compile.|CachingAutotuner.|reload_kernel|warm_precompile|static_autotuners"},
    {CompileStage::Cpp, "compile_file|AotCodeCompiler"},
    {CompileStage::Inductor, "inductor_|_recursive_|compile_fx"},
    {CompileStage::Autograd, "aot_|entire_backward_compile"},
    {CompileStage::Backend, "backend_compile"},
};

CompileStage stageOf(std::string_view timer, CompileStage around) {
    // What autotuning builds, it builds only to time it.
    for (const auto& [stage, signs] : signsOfStages)
        if (around != CompileStage::Autotuning &&
            std::ranges::any_of(split(signs, '|'),
                                [&](std::string_view sign) { return contains(timer, sign); }))
            return stage;
    return around;
}

bool buildsKernels(CompileStage stage) {
    return stage == CompileStage::Triton || stage == CompileStage::Cpp;
}

/// A plan that came from a cache has no groups to tell by, and goes by its tensors.
std::set<PlanId> plansForGpu(const Program& program) {
    std::set<PlanId> plans;
    for (const Group& group : program.groups)
        if (group.language == Language::Triton)
            plans.insert(enclosingPlan(program, group.plan, PlanKind::Frame));
    const bool usesGpu =
        std::ranges::any_of(program.types, [](const auto& type) { return contains(type, "cuda"); });
    for (const CacheLookup& lookup : program.cacheLookups)
        if (usesGpu && lookup.result == CacheResult::Hit)
            plans.insert(lookup.plan);
    return plans;
}

} // namespace

std::vector<CompileTimer> addCompileTimes(Program& program, std::vector<CompileTimer> timers) {
    std::ranges::stable_sort(
        timers, {}, [](const CompileTimer& each) { return std::tuple(each.thread, each.start, -each.end); });
    const std::set<PlanId> forGpu = plansForGpu(program);
    std::map<std::tuple<PlanId, Id, CompileStage>, std::int64_t> sums;
    std::vector<std::pair<const CompileTimer*, CompileStage>> open;
    std::vector<CompileTimer> builds;
    for (const CompileTimer& timer : timers) {
        while (!open.empty() &&
               (open.back().first->thread != timer.thread || open.back().first->end < timer.end))
            open.pop_back();
        const CompileStage around = open.empty() ? CompileStage::Tracing : open.back().second;
        CompileStage stage = stageOf(timer.name, around);
        // One timer waits for the kernels of both languages.
        if (stage == CompileStage::Triton && timer.name == "async_compile.wait" &&
            !forGpu.contains(timer.plan))
            stage = CompileStage::Cpp;
        const std::int64_t time = timer.end - timer.start - timer.recordingNs;
        sums[{timer.plan, timer.call, stage}] += time;
        if (!open.empty())
            sums[{open.back().first->plan, open.back().first->call, around}] -= time;
        if (buildsKernels(stage) && !buildsKernels(around))
            builds.push_back(timer);
        open.emplace_back(&timer, stage);
    }
    for (const auto& [key, time] : sums)
        if (const auto [plan, call, stage] = key; time > 0)
            program.compileTimes.add({plan, call, stage, time});
    return builds;
}

} // namespace fusescope::ir
