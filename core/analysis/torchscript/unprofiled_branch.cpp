#include "core/analysis/torchscript/rules.h"

#include "core/support/text.h"

namespace fusescope::analysis::rules {

void unprofiledBranch(const Evidence& evidence, Findings& findings) {
    std::vector<const UnfusedOp*> ops;
    for (const UnfusedOp& op : evidence.unfused)
        if (op.refusal->reason == "never-profiled" && (op.fusibleBefore || op.fusibleAfter))
            ops.push_back(&op);
    if (ops.empty())
        return;
    Finding finding{.code = "unprofiled-branch", .title = "A branch was never profiled, so it never fuses"};
    evidence.place(ops, finding);
    const std::vector<Sums::Row>& rows = sumsOver(evidence.run, {}).rows;
    if (const auto row = std::ranges::find(rows, finding.nodes.front(), &Sums::Row::node);
        row != rows.end()) {
        finding.event = row->first;
        finding.call = evidence.trace.events[row->first].call;
    }
    finding.message =
        concat("The branch", evidence.at(finding.nodes.front()), " first ran on call ", finding.call,
               ", after the plan was optimized. No guard fails there and nothing is profiled again, so its ",
               plural(std::ssize(finding.nodes), "fusible op"), " will always run one by one.");
    finding.advice =
        "Take every branch while profiling: raise torch._C._jit_set_num_profiled_runs (a capture's profiled "
        "runs), and make those first calls with inputs of each kind.";
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
