#include "core/analysis/compile/rules.h"
#include "core/analysis/facts/call_states.h"
#include "core/analysis/facts/recompilations.h"
#include "core/support/text.h"

namespace fusescope::analysis::rules {

void slowCompilation(const Evidence& evidence, Findings& findings) {
    constexpr std::int64_t longNs = 30'000'000'000; // Even the smallest model takes seconds.
    std::int64_t passesNs = 0;
    std::int64_t kernelsNs = 0;
    run::CallId worst = 0;
    const Table<run::Call>& calls = evidence.trace.calls;
    for (run::CallId id = 1; id <= calls.size(); ++id) {
        passesNs += calls[id].passesNs;
        kernelsNs += calls[id].compilationNs;
        worst = worst == 0 || calls[id].durationNs() > calls[worst].durationNs() ? id : worst;
    }
    std::int64_t firstNs = passesNs + kernelsNs;
    for (const Recompilation& each : recompilationsOf(evidence.run))
        firstNs -= each.costNs;
    if (firstNs < longNs)
        return;
    const run::CallId settled = CallStates(evidence.run).settledAt();
    findings.push_back({
        .code = "slow-warmup",
        .title = concat("Compiling costs ", formatDuration(firstNs)),
        .message =
            concat("Over all plans, tracing and passes took ", formatDuration(passesNs),
                   kernelsNs > 0 ? concat(" and building kernels ", formatDuration(kernelsNs)) : "", '.',
                   settled == 0 ? "" : concat(" It settles at call ", settled, '.'),
                   " That is without PyTorch's caches, which spare later processes most of it but tracing."),
        .advice = "Compile one repeated block and not the whole model, as in `for layer in model.layers: "
                  "layer.compile()`, "
                  "and keep TORCHINDUCTOR_CACHE_DIR between runs. If it is called only a few times, do not "
                  "compile it.",
        .stakeNs = firstNs,
        .titleNs = firstNs,
        .call = worst,
    });
}

} // namespace fusescope::analysis::rules
