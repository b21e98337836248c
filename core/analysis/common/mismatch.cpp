#include "core/analysis/common/rules.h"

#include "core/ir/kinds.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <set>

namespace fusescope::analysis::rules {
namespace {

/// The ops that NNC is known to compute differently from PyTorch.
const std::map<std::string_view, std::string_view> fusedMeanings{
    {"aten::frac", "is x - floor(x), so negative values come out positive"},
    {"aten::round", "takes halves away from zero, not to the even neighbour"},
};

void blameGroup(const Evidence& evidence, const run::Mismatch& mismatch, Finding& finding) {
    const ir::Group& group = evidence.program.groups[mismatch.group];
    finding.plan = group.plan;
    finding.nodes = {group.node};
    finding.title += concat(" in fusion group ", mismatch.group);
    finding.message += concat(" Group ", mismatch.group, " (", group.kernel, ')', evidence.at(group.node),
                              " is to blame: the difference appears once it runs fused.");
    std::set<std::string_view> suspects;
    for (const ir::NodeId member : evidence.program.nodes[group.node].origins) {
        const std::string_view kind = evidence.kindOf(member);
        if (!fusedMeanings.contains(kind))
            continue;
        finding.nodes.push_back(member);
        if (suspects.insert(ir::unqualified(kind)).second)
            finding.message +=
                concat(" Fused, ", kind, evidence.at(member), ' ', fusedMeanings.at(kind), '.');
    }
    if (!suspects.empty()) {
        finding.source = ir::sourceLabel(evidence.program, finding.nodes[1]);
        finding.advice =
            concat("Keep ", join(suspects, " and "),
                   " out of every group with PYTORCH_TENSOREXPR_DONT_FUSE=", join(suspects, ":"), '.');
        return;
    }
    finding.advice =
        "Read its CUDA source for the op that it computes differently. To keep an op out of every group, "
        "name it in PYTORCH_TENSOREXPR_DONT_FUSE, as in \"sin:pow\".";
}

void blameAutodiff(const Evidence& evidence, Finding& finding) {
    for (const ir::Plan& plan : evidence.program.plans) {
        if (plan.kind == ir::PlanKind::Backward && plan.owner != 0) {
            finding.plan = finding.nodes.empty() ? plan.parent : finding.plan;
            finding.nodes.push_back(plan.owner);
        }
    }
    finding.title += " through autodiff";
    finding.message +=
        " Autodiff is to blame: the difference stays with every group run op by op, and the graph gave "
        "the right result before it was differentiated.";
    finding.advice =
        "TorchScript's own derivative formulas treat edge cases, such as an infinite slope times a zero "
        "mask, differently from autograd's. Keep values off the edge (clamp before sqrt or log), or run "
        "this code under torch.jit.optimized_execution(False).";
}

void blameCompileStage(const Evidence& evidence, const run::Mismatch& mismatch, Finding& finding) {
    finding.title += " in " + mismatch.stage;
    if (mismatch.stage == "Dynamo") {
        finding.message += " Dynamo is to blame: its graphs differ even when they run op by op.";
        finding.advice = "Look for Python that behaves differently while it is traced, such as "
                         "torch.compiler.is_compiling() "
                         "or a value that Dynamo froze. Put it in a function under torch.compiler.disable.";
    } else if (mismatch.stage == "AOTAutograd") {
        finding.message += " AOTAutograd is to blame: Dynamo's graphs agree, and differ once they are "
                           "decomposed into ATen's ops.";
        finding.advice = "Check custom operators with torch.library.opcheck: one that changes an input "
                         "without saying so does this. "
                         "Otherwise put the op in a function under torch.compiler.disable.";
    } else {
        finding.message += " Inductor is to blame: the same graphs agree when ATen's ops run them.";
        finding.advice =
            "Put those lines in a function under torch.compiler.disable, and send a bundle to PyTorch.";
    }
    if (mismatch.group != 0) {
        const ir::Group& group = evidence.program.groups[mismatch.group];
        finding.nodes = {group.node};
        finding.message += concat(" The first kernel to write something else is group ", mismatch.group, " (",
                                  group.kernel, ')', evidence.at(group.node), '.');
    }
}

} // namespace

void mismatch(const Evidence& evidence, Findings& findings) {
    for (const run::Mismatch& found : evidence.run.mismatches) {
        Finding finding{
            .code = found.gradient ? "gradient-mismatch" : "output-mismatch",
            .title = found.gradient ? "A gradient changes" : "The answer changes",
            .message = concat("On call ", found.call, ", ", found.value,
                              evidence.run.isCompiled() ? " is not eager PyTorch's. "
                                                        : " is not the unoptimized model's. ",
                              found.difference),
            .advice = "Step through the passes to see what they rewrote. "
                      "torch.jit.optimized_execution(False) turns them off.",
            .isFailure = true,
            .call = found.call,
        };
        if (found.stage == "expected") {
            finding.title = "The answer is not the expected one";
            finding.message = concat("With the first call's inputs, ", found.value,
                                     " is not what was saved. ", found.difference);
            finding.advice =
                "Make sure that both sides had the same inputs (a capture can save them) and were "
                "in eval mode. If optimization is the cause, verifying gives a finding of its own.";
        } else if (found.stage == "CUDA graph") {
            finding.title += " in a CUDA graph";
            finding.message = concat("Replayed on new inputs, ", found.value, " is not what a call gives. ",
                                     found.difference,
                                     " A graph holds the kernels of one stream. It leaves out forked work, "
                                     "and freezes what the host computes.");
            finding.advice =
                "Call forked code directly, and keep counters and other state in tensors on the GPU that are "
                "updated in place. Otherwise do not use a CUDA graph for this model.";
        } else if (found.stage == "conversion") {
            finding.title += " on the way to TorchScript";
            finding.message = concat("With other values than it was converted with, ", found.value,
                                     " is not eager PyTorch's. ", found.difference);
            finding.advice = "Tracing keeps only the branches and the numbers that it saw. Script those "
                             "parts, or use torch.compile.";
        } else if (found.stage == "TVM" || found.stage == "AOTInductor" || found.stage == "backend") {
            finding.title += found.stage == "backend" ? " in the backend" : " in " + found.stage;
            finding.advice = "Write that op another way, or keep it out of what is compiled, and tell that "
                             "compiler's makers.";
        } else if (evidence.run.isCompiled()) {
            blameCompileStage(evidence, found, finding);
        } else if (found.group != 0) {
            blameGroup(evidence, found, finding);
        } else if (found.stage == "autodiff") {
            blameAutodiff(evidence, finding);
        } else {
            finding.message += found.stage == "unknown"
                                   ? " It did not happen again when the call was repeated."
                                   : concat(" The stage to blame: ", found.stage, '.');
        }
        // A fallback compiles the same lines again, for other shapes.
        const auto same = std::ranges::find_if(findings, [&](const Finding& earlier) {
            return !finding.source.empty() && earlier.source == finding.source &&
                   earlier.code == finding.code;
        });
        if (same == findings.end())
            findings.push_back(std::move(finding));
        else
            same->message += concat(" Group ", found.group, " does the same on call ", found.call, '.');
    }
}

} // namespace fusescope::analysis::rules
