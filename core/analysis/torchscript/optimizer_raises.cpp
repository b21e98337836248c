#include "core/analysis/torchscript/rules.h"

#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {

void optimizerRaises(const Evidence& evidence, Findings& findings) {
    const std::string& cure = evidence.run.workingVariant;
    const run::CallId last = evidence.trace.calls.size();
    if (cure.empty() || std::ranges::any_of(findings, [&](const Finding& each) {
            return each.isFailure && each.call == last;
        }))
        return;
    const ir::NodeId node = evidence.run.failedNode;
    const bool isFusion = cure == "no-fusion";
    findings.push_back({
        .code = "optimizer-raises",
        .title = "The model raises only once it is optimized",
        .message = concat("Call ", last, " raised",
                          node == 0 ? "" : concat(" in ", evidence.kindOf(node), evidence.at(node)),
                          ", but the same calls work unoptimized, so the fault is the optimizer's. ",
                          isFusion ? "They also work with every pass but fusion."
                                   : "Turning off fusion alone does not help."),
        .advice = isFusion ? "Turn fusion off with torch._C._jit_override_can_fuse_on_gpu(False)."
                           : "Call the model under torch.jit.optimized_execution(False).",
        .isFailure = true,
        .plan = node == 0 ? 0 : ir::PlanId{1},
        .nodes = node == 0 ? std::vector<ir::NodeId>() : std::vector{node},
        .call = last,
    });
}

} // namespace fusescope::analysis::rules
