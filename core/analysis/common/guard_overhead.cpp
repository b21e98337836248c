#include "core/analysis/common/rules.h"

#include "core/analysis/estimate/gpu_estimate.h"
#include "core/support/text.h"

namespace fusescope::analysis::rules {

void guardOverhead(const Evidence& evidence, Findings& findings) {
    constexpr std::int64_t leastNsInPreview = 2'000'000;
    Tally checks;
    for (const Sums::Row& row : evidence.sums.rows)
        if (!row.onGpu() && partOfHostRange(evidence.trace.names[row.name]) == Part::Guards)
            checks += row;
    const std::int64_t steps = evidence.callCount();
    const Breakdown::Device* device = evidence.breakdown.worstIn({Part::Guards});
    const double share = device != nullptr ? device->judged.shareOf(device->judged[Part::Guards]) : 0;
    // The first checks after a compilation are slow, so the longest is left out.
    const std::int64_t usualNs = (checks.ns - checks.longestNs) / std::max<std::int64_t>(steps - 1, 1);
    const bool isMuch = (share >= 0.1 && usualNs >= 100'000) || (share >= 0.3 && usualNs >= 20'000);
    // A preview has only an estimate of the GPU's work, behind which a little of the host's is hidden.
    const double gpuNs = evidence.estimate != nullptr ? evidence.estimate->busy.ns : 0;
    const bool isMuchInPreview = usualNs >= leastNsInPreview && static_cast<double>(usualNs) >= 0.1 * gpuNs;
    if (!(evidence.run.isVirtual() ? isMuchInPreview : isMuch))
        return;
    findings.push_back({
        .code = "guard-overhead",
        .title = device != nullptr ? concat("Checking guards takes ", formatShare(share), " of the time")
                                   : concat("Checking guards takes ", formatDuration(checks.ns / steps),
                                            " in each ", evidence.steady.unit()),
        .message = concat("Before a compiled function runs, Dynamo checks that every module, attribute and "
                          "input that it read is as it "
                          "was. That took ",
                          formatDuration(checks.ns), " over ", plural(checks.count, "call"),
                          ", and grows with the number of modules and of plans."),
        .advice = "Once every kind of call is warmed up, call the compiler's "
                  "set_stance(skip_guard_eval_unsafe=True), which "
                  "checks only what tells the plans apart. A later change to the model is then not noticed.",
        .stakeNs = device != nullptr ? device->judged[Part::Guards] : checks.ns,
        .event = checks.longest,
    });
}

} // namespace fusescope::analysis::rules
