#include "core/analysis/findings/rules.h"

#include "core/support/text.h"

namespace fusescope::analysis::rules {
namespace {

constexpr std::int64_t slowFactor = 5;
constexpr std::int64_t leastExcessNs = 10'000'000;

} // namespace

void slowWarmup(const Evidence& evidence, Findings& findings) {
    const auto& calls = evidence.trace.calls;
    if (evidence.steadyNs() == 0)
        return;
    std::int64_t excess = 0;
    std::int64_t passes = 0;
    std::int64_t compilation = 0;
    profiler::CallId worst = 0;
    profiler::CallId settled = 0;
    std::vector<profiler::CallId> again;
    for (profiler::CallId id = 1; id <= calls.size(); ++id) {
        if (isSteady(calls[id])) {
            settled = settled == 0 ? id : settled;
            continue;
        }
        excess += evidence.excessOf(id);
        passes += calls[id].passesNs;
        compilation += calls[id].compilationNs;
        worst = worst == 0 || evidence.excessOf(id) > evidence.excessOf(worst) ? id : worst;
        if (calls[id].optimized && calls[id].inputs != calls[1].inputs)
            again.push_back(id);
    }
    if (excess < leastExcessNs || evidence.excessOf(worst) < (slowFactor - 1) * evidence.steadyNs())
        return;

    const bool isPreview = evidence.run.device == profiler::Device::Preview;
    const std::string compiling = compilation == 0
                                      ? ""
                                      : concat(", ", formatDuration(compilation),
                                               isPreview ? " to generating kernels (a GPU adds NVRTC's time),"
                                                         : " to compiling kernels,");
    std::string message = concat(
        "Call ", worst, " took ", formatDuration(calls[worst].durationNs()), " and a settled call takes ",
        formatDuration(evidence.steadyNs()), "; the plan first settles on call ", settled,
        ". Of the extra time, ", formatDuration(passes), " went to graph passes", compiling, " and ",
        formatDuration(excess - passes - compilation), " to profiling and first use of ops.");
    if (!again.empty())
        message +=
            concat(" New inputs made it optimize again on ", again.size() == 1 ? "call " : "calls ",
                   again.size() > 8 ? concat(again.front(), " to ", again.back()) : join(again, ", "), '.');
    findings.push_back({
        .code = "slow-warmup",
        .title = concat("Warm-up costs ", formatDuration(excess)),
        .message = concat(message, evidence.caveat()),
        .advice = concat("Before timing or serving, call the model ", plural(settled - 1, "time"),
                         " with each shape that you expect. If it is called only a few times, "
                         "torch.jit.optimized_execution(False) skips this work."),
        .stakeNs = excess,
        .call = worst,
    });
}

} // namespace fusescope::analysis::rules
