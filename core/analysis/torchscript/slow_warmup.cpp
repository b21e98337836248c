#include "core/analysis/torchscript/rules.h"

#include "core/analysis/facts/call_states.h"
#include "core/analysis/torchscript/warmup_costs.h"
#include "core/support/text.h"

#include <cstdlib>

namespace fusescope::analysis::rules {
namespace {

constexpr std::int64_t slowFactor = 5;
constexpr std::int64_t leastExcessNs = 100'000'000;

} // namespace

void slowWarmup(const Evidence& evidence, Findings& findings) {
    if (evidence.steadyNs() == 0 || evidence.run.setup.printed)
        return;
    const WarmUpCost cost = warmUpCosts(evidence.run)[0];
    if (cost.totalNs < leastExcessNs || cost.worstNs < (slowFactor - 1) * evidence.steadyNs())
        return;

    const run::CallId settled = CallStates(evidence.run).settledAt();
    const bool isPreview = evidence.run.device == run::Device::Preview;
    const std::string compiling = cost.compilationNs == 0
                                      ? ""
                                      : concat(", ", formatDuration(cost.compilationNs),
                                               isPreview ? " to generating kernels (a GPU adds NVRTC's time),"
                                                         : " to compiling kernels,");
    const std::int64_t startup = evidence.run.startupNs;
    findings.push_back({
        .code = "slow-warmup",
        .title = concat("Warm-up costs ", formatDuration(cost.totalNs)),
        .message = concat(
            "Call ", cost.worstCall, " took ",
            formatDuration(evidence.trace.calls[cost.worstCall].durationNs()), " and a settled call takes ",
            formatDuration(evidence.steadyNs()),
            settled == 0 ? "" : concat("; the plan settles at call ", settled), ". Of the warm-up, ",
            formatDuration(cost.passesNs), " went to graph passes", compiling, " and ",
            formatDuration(std::max<std::int64_t>(cost.totalNs - cost.passesNs - cost.compilationNs, 0)),
            " to profiling and first use of ops.",
            startup > 0 ? concat(" LibTorch's own start, ", formatDuration(startup),
                                 " in each process, is not counted.")
                        : "",
            evidence.caveat()),
        .advice = concat(
            "Before timing or serving, ",
            settled == 0 ? "call the model until its plan settles"
                         : concat("make the first ", plural(settled - 1, "call"), " as a warm-up"),
            ". If it is called only a few times, torch.jit.optimized_execution(False) skips this work."),
        .stakeNs = cost.totalNs,
        .titleNs = cost.totalNs,
        .call = cost.worstCall,
    });
}

} // namespace fusescope::analysis::rules
