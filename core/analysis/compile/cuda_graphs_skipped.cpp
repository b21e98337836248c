#include "core/analysis/compile/rules.h"
#include "core/ir/compile/causes.h"
#include "core/ir/node_names.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <set>

namespace fusescope::analysis::rules {
namespace {

/// A plan with symbolic sizes records a graph for each size that it meets.
void recordsAgain(const Evidence& evidence, Findings& findings) {
    constexpr int manyRecordings = 4;
    Finding finding{.code = "cuda-graphs-skipped"};
    int recordings = 0;
    for (run::CallId id = 1; id <= evidence.trace.calls.size(); ++id) {
        const run::Call& call = evidence.trace.calls[id];
        if (call.graphsRecorded == 0 || call.optimized)
            continue;
        finding.call = id;
        finding.stakeNs +=
            ++recordings > 1 ? std::max<std::int64_t>(call.runningNs() - evidence.steadyNs(), 0) : 0;
    }
    if (recordings < manyRecordings)
        return;
    finding.title = concat("CUDA graphs were recorded in ", recordings, " calls");
    finding.message = "A CUDA graph fits one set of sizes and addresses, so each new size records another, "
                      "and keeps its memory.";
    finding.advice = "Pad inputs to a few fixed sizes, or use the default mode.";
    findings.push_back(std::move(finding));
}

} // namespace

void cudaGraphsSkipped(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    std::set<std::string_view> told;
    for (const ir::Refusal& refusal : program.refusals) {
        if (refusal.reason != ir::cudaGraphsSkipped)
            continue;
        const ir::Cause cause = ir::causeOfSkippingGraphs(refusal.detail);
        if (told.insert(cause.name).second)
            findings.push_back({
                .code = "cuda-graphs-skipped",
                .title = concat(ir::compiledPlanTitle(program, refusal.plan), " runs without a CUDA graph"),
                .message = concat(
                    cause.words, " So the mode saves no launches here. Inductor says: ", refusal.detail, '.'),
                .advice = std::string(cause.remedy),
                .source = ir::locationLabel(program, program.plans[refusal.plan].location),
                .plan = refusal.plan,
            });
    }
    recordsAgain(evidence, findings);
}

} // namespace fusescope::analysis::rules
