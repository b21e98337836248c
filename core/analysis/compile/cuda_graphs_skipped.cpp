#include "core/analysis/compile/rules.h"
#include "core/ir/compile/causes.h"
#include "core/ir/node_names.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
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

/// Inductor runs what a CUDA graph cannot hold between graphs of the rest, and logs nothing of that.
Finding describeCut(const ir::Program& program, const ir::Refusal& refusal, const ir::Cause& cause) {
    const auto cuts = std::ranges::count_if(program.refusals, [&](const ir::Refusal& each) {
        return each.plan == refusal.plan && each.reason == refusal.reason;
    });
    const std::string line = ir::sourceLabel(program, refusal.node);
    return {
        .code = "cuda-graphs-skipped",
        .title = concat(ir::compiledPlanTitle(program, refusal.plan), " runs partly outside CUDA graphs"),
        .message =
            concat(cause.words, " So Inductor leaves ", plural(cuts, "stretch", "stretches"),
                   " of the plan to Python, and launches the rest as separate graphs, each with copies "
                   "of its inputs. Inductor says: ",
                   refusal.detail, '.'),
        .advice = std::string(cause.remedy),
        .source = line.empty() ? ir::locationLabel(program, program.plans[refusal.plan].location) : line,
        .plan = refusal.plan,
        .nodes = {refusal.node},
    };
}

} // namespace

void cudaGraphsSkipped(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    std::set<std::string_view> told;
    for (const ir::Refusal& refusal : program.refusals) {
        if (refusal.reason != ir::cudaGraphsSkipped)
            continue;
        const ir::Cause cause = ir::causeOfSkippingGraphs(refusal.detail);
        if (!told.insert(cause.name).second)
            continue;
        if (refusal.node != ir::startOfPlan(program, refusal.plan))
            findings.push_back(describeCut(program, refusal, cause));
        else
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
