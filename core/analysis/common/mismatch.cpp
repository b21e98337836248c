#include "core/analysis/common/rules.h"

#include "core/ir/diff.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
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
    // Their slopes are infinite or undefined somewhere, which is where the two ways of differentiating part.
    static const std::set<std::string_view> steep{"sqrt",  "rsqrt", "log", "log2",       "log10",
                                                  "log1p", "pow",   "div", "reciprocal", "acos",
                                                  "asin",  "atan2", "abs"};
    for (const ir::NodeId owner : finding.nodes)
        for (const ir::Graph::Index member : evidence.saved.originsOf(owner))
            if (finding.source.empty() && steep.contains(ir::unqualified(evidence.saved[member].kind)))
                finding.source = ir::sourceLabel(evidence.program, evidence.saved[member].id);
    finding.title += " through autodiff";
    finding.message +=
        " Autodiff is to blame: the difference stays with every group run op by op, and the graph gave "
        "the right result before it was differentiated.";
    if (!finding.source.empty())
        finding.message += concat(" The op at ", finding.source, " has an edge in its slope.");
    finding.advice =
        "TorchScript's own derivative formulas treat edge cases, such as an infinite slope times a zero "
        "mask, differently from autograd's. Keep values off the edge (clamp before sqrt or log), or run "
        "this code under torch.jit.optimized_execution(False).";
}

/// The ops that the pass took out or rewrote are the suspects.
void blamePass(const Evidence& evidence, const run::Mismatch& mismatch, Finding& finding) {
    const ir::Program& program = evidence.program;
    finding.message += concat(" The pass ", mismatch.pass, " brings the difference.");
    for (const ir::PassId pass : ir::passesOf(program, ir::topPlan)) {
        const ir::PassId before = ir::previousPass(program, pass);
        if (program.passes[pass].name != mismatch.pass || before == 0 || !finding.nodes.empty())
            continue;
        const ir::Diff changes = ir::diff(program, program.passes[before].graph, program.passes[pass].graph);
        for (const auto* nodes : {&changes.removed, &changes.changed})
            std::ranges::copy_if(*nodes, std::back_inserter(finding.nodes),
                                 [&](ir::NodeId node) { return !ir::isPrim(evidence.kindOf(node)); });
    }
    if (finding.nodes.empty())
        return;
    const ir::NodeId first = finding.nodes.front();
    finding.plan = ir::topPlan;
    finding.message += concat(" It rewrites ", evidence.kindOf(first), evidence.at(first), '.');
    if (!ir::isAten(evidence.kindOf(first)))
        finding.advice =
            concat("Declare in the schema of ", evidence.kindOf(first),
                   " what it changes, or register it with AliasAnalysisKind::CONSERVATIVE, so that "
                   "the passes leave it alone. torch.jit.optimized_execution(False) turns them off.");
}

/// Where nothing narrows a difference down, the model's last op stands for its result.
ir::NodeId lastOp(const ir::Program& program) {
    const ir::PlanId plan = ir::mainPlan(program);
    const ir::PassId pass =
        std::max(ir::passAt(program, plan, ir::Stage::Inlined), ir::passAt(program, plan, ir::Stage::Dynamo));
    ir::NodeId last = 0;
    for (const ir::VersionId version :
         pass != 0 ? program.graphs[program.passes[pass].graph] : ir::Snapshot())
        if (const ir::Node& node = program.versions[version]; !ir::isPrim(node.kind))
            last = node.id;
    return last;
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
        const ir::Program& program = evidence.program;
        finding.source = found.location != 0
                             ? ir::locationLabel(program, ir::userFrameAt(program, found.location))
                             : ir::sourceLabel(program, found.node);
        if (found.node != 0)
            finding.nodes = {found.node};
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
            finding.message =
                concat("On new input values, ", found.value, " is not eager PyTorch's. ", found.difference);
            const std::string line = finding.source.empty() ? "that part" : finding.source;
            const bool isTraced = evidence.run.setup.convertedBy != "script";
            if (!finding.source.empty())
                finding.message += concat(" The results first differ at ", line, '.');
            finding.advice =
                isTraced ? concat("Tracing keeps only the branches and the numbers that it saw. Put ", line,
                                  " in a function under ", evidence.jit("script"), ", or use torch.compile.")
                         : concat("TorchScript gives ", line,
                                  " another meaning than Python does. Write it "
                                  "with tensors, or use torch.compile.");
        } else if (evidence.run.isCompiled()) {
            blameCompiler(evidence, found, finding);
        } else if (found.group != 0) {
            blameGroup(evidence, found, finding);
        } else if (found.stage == "autodiff") {
            blameAutodiff(evidence, finding);
        } else if (!found.pass.empty()) {
            blamePass(evidence, found, finding);
        } else {
            finding.message += found.stage == "unknown"
                                   ? " It did not happen again when the call was repeated."
                                   : concat(" The stage to blame: ", found.stage, '.');
        }
        if (finding.source.empty() && finding.nodes.empty())
            finding.source = ir::sourceLabel(program, lastOp(program));
        // A fallback compiles the same lines again, for other shapes.
        const auto same = std::ranges::find_if(findings, [&](const Finding& earlier) {
            return !finding.source.empty() && earlier.source == finding.source &&
                   earlier.code == finding.code && (found.group != 0 || earlier.title == finding.title);
        });
        if (same == findings.end())
            findings.push_back(std::move(finding));
        else
            same->message += concat(found.group != 0 ? concat(" Group ", found.group) : " It",
                                    " does the same on call ", found.call, '.');
    }
}

} // namespace fusescope::analysis::rules
