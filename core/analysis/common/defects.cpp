#include "core/analysis/common/rules.h"

#include "core/ir/source.h"
#include "core/support/text.h"

namespace fusescope::analysis::rules {
namespace {

void describeNonFinite(const Evidence& evidence, const run::Defect& defect, const std::string& at,
                       Finding& finding) {
    const char* what = defect.kind.starts_with("nan") ? "NaN" : "infinity";
    const bool inGradient = defect.kind.ends_with("-gradient");
    const std::string op(defect.node != 0 ? evidence.kindOf(defect.node) : "an op");
    finding.code = "non-finite";
    if (defect.kind == "nan-input") {
        finding.title = "The first NaN comes from outside compiled code";
        finding.message =
            concat("On call ", defect.call, ", ", op, at, " is given a NaN, which reaches the results.",
                   defect.detail.empty() ? "" : " ", defect.detail);
        finding.advice =
            "Look at what made that tensor: the data, or eager code such as an optimizer's step.";
        return;
    }
    finding.title =
        concat("The first ", what, inGradient ? " in a gradient" : "",
               defect.group != 0 ? concat(" is made by group ", defect.group) : " is made by " + op);
    finding.message = concat("On call ", defect.call, ", ", inGradient ? "the derivative of " : "", op, at,
                             " makes the first ", what, '.', defect.detail.empty() ? "" : " ", defect.detail);
    if (defect.group != 0) {
        const ir::Group& group = evidence.program.groups[defect.group];
        finding.message +=
            concat(" It is in group ", defect.group, " (", group.kernel, "), and eager PyTorch makes none.");
        finding.nodes.insert(finding.nodes.begin(), group.node);
        finding.advice = "Remove the difference from eager PyTorch that is reported beside this. A small "
                         "epsilon or a clamp before the op only hides it.";
        return;
    }
    finding.message += " Eager PyTorch makes it too, so the compiler is not the cause.";
    finding.advice = inGradient
                         ? "Keep that op's input off the edge where its slope is infinite, with a clamp "
                           "or a small epsilon before it. A torch.where after it does not help."
                         : "Keep that op's input in its range, with a clamp or a small epsilon before "
                           "it. For an overflow, compute it in float32 or lower the learning rate.";
}

} // namespace

void defects(const Evidence& evidence, Findings& findings) {
    const ir::Program& program = evidence.program;
    for (const run::Defect& defect : evidence.run.defects) {
        if (defect.kind.starts_with("unused-")) // That is a cause of `runs-eagerly`.
            continue;
        Finding finding{.source = defect.location != 0
                                      ? ir::locationLabel(program, ir::userFrameAt(program, defect.location))
                                      : ir::sourceLabel(program, defect.node),
                        .isFailure = true,
                        .call = defect.call};
        if (defect.node != 0)
            finding.nodes = {defect.node};
        const std::string at = finding.source.empty() ? "" : " at " + finding.source;
        if (defect.kind == "skipped-hook") {
            finding.code = "hook-not-run";
            finding.title = "Compiled code does not run a hook";
            finding.message = concat(
                "The hook", at, " is on a ", defect.subject, " that had none when it was compiled. ",
                "Dynamo does not guard on hooks, so from call ", defect.call,
                " on the compiled code runs without it.", defect.detail.empty() ? "" : " ", defect.detail);
            finding.advice =
                "Set torch._dynamo.config.skip_nnmodule_hook_guards = False before the first call. "
                "Or add the hook before then, to every module that shares this compiled code.";
        } else if (defect.kind == "wrong-fake") {
            finding.code = "wrong-fake-kernel";
            finding.title = concat("The fake kernel of ", defect.subject, " is wrong");
            finding.message =
                concat(defect.subject, at, " does not return what its fake kernel promises. ", defect.detail,
                       defect.detail.empty() ? "" : " ",
                       "The compiler plans by the promise, so its code raises or reads the wrong elements.");
            finding.advice = "Make the function under register_fake return the real one's shape, dtype and "
                             "strides. x.new_empty(shape) is contiguous, while torch.empty_like(x) keeps the "
                             "strides of x. "
                             "torch.library.opcheck tests it.";
        } else {
            describeNonFinite(evidence, defect, at, finding);
        }
        findings.push_back(std::move(finding));
    }
}

} // namespace fusescope::analysis::rules
