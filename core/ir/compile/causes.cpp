#include "core/ir/compile/causes.h"

#include "core/support/text.h"

#include <algorithm>
#include <span>

namespace fusescope::ir {
namespace {

struct Known {
    std::string_view signs; ///< Any of these, between bars, in lower case. Wordings differ between versions.
    Cause cause;
};

constexpr Known breaks[] = {
    {"data-dependent branching|data-dependent jump|data dependent branching",
     {"data-dependent-branch", "An if or a while depends on a tensor's values.",
      "Compute both sides and choose with torch.where, or use torch.cond."}},
    {"tensor.item|tensor.tolist|.item()|_local_scalar_dense|data dependent operator",
     {"tensor-value", "Python reads a tensor's value.",
      "Keep the value in a tensor: drop the .item() or .tolist(), and choose with torch.where in place of an "
      "if."}},
    {"dynamic shape operator",
     {"data-dependent-size",
      "An op's result has a size that depends on the data, as with nonzero or a boolean index.",
      "Keep the size fixed with torch.where and a mask, or set "
      "torch._dynamo.config.capture_dynamic_output_shape_ops = True."}},
    {"operator `print`|builtin: print|logging.logger",
     {"printing", "It prints or logs, which a graph cannot do.",
      "Remove it, or put it under `if not torch.compiler.is_compiling():`."}},
    {"graph_break()|disable()`d|torch._dynamo.disable",
     {"asked-for", "The code asks for a break, with graph_break() or torch.compiler.disable.",
      "Remove that if it is no longer needed."}},
    {"tensor.backward",
     {"backward", "It calls backward(), which Dynamo does not trace.",
      "Compile the forward pass alone, and call backward() outside it. That still runs compiled."}},
    {"marked as skipped|skipfiles|unsupported builtin|failed to trace builtin",
     {"untraceable-call", "It calls a function that Dynamo cannot look into, such as one written in C.",
      "Move the call out of the compiled function, or wrap it in torch.library.custom_op."}},
};

constexpr Known keptApart[] = {
    {"exceeds max fusion|exceed max_fusion",
     {"too-large", "Together they would hold more loops than Inductor puts in one kernel.",
      "Raise torch._inductor.config.max_fusion_size."}},
    {"intermediate nodes|create cycle",
     {"work-between", "The second also needs work that can only run after the first.", ""}},
    {"memory deps|no shared data|index mismatch",
     {"other-order", "The second does not read the elements in the order in which the first writes them.",
      "If one of the two reductions can run along the other's axis, or on a smaller result, move it there."}},
    {"numel|nodes numel",
     {"other-loops",
      "They loop over different numbers of elements, as the two stages of a large reduction do.", ""}},
    {"tiling", {"other-tiling", "They need different tilings to read memory efficiently.", ""}},
    {"peak memory", {"peak-memory", "Fusing them would keep more memory in use at once.", ""}},
    {"device", {"device", "They run on different devices.", ""}},
    {"template",
     {"template", "One is a matrix template, which takes only simple work before or after it.", ""}},
    {"mutation|atomic|scatter",
     {"mutation", "One writes into a buffer that must be whole before the other runs.", ""}},
};

constexpr Known skippedGraphs[] = {
    {"mutated input",
     {"mutated-input", "It changes one of its inputs in place, and a CUDA graph works on copies of them.",
      "Return the new value in place of changing the input, or keep that tensor as a buffer of the module."}},
    {"cpu device|multiple devices|cpu ops|devicecopy",
     {"host-tensor", "It works on a tensor that is not on its GPU.",
      "Make every tensor on the GPU, small constants and inputs too."}},
    {"incompatible op|unbacked|symint|conditional ops",
     {"needs-host", "It has an op whose result the host must read.",
      "Avoid .item(), nonzero, boolean indexing and torch.cond in it."}},
    {"unsafe custom op|custom partition op",
     {"unsafe-op", "It calls an op that is marked as unsafe in a CUDA graph.",
      "Move that op out of the compiled function, or drop the mark if the op only launches kernels."}},
};

Cause lookUp(std::span<const Known> table, std::string_view reason, const Cause& otherwise) {
    const std::string text = lowerCase(reason);
    for (const Known& known : table)
        if (text == known.cause.name ||
            std::ranges::any_of(split(known.signs, '|'), [&](auto sign) { return contains(text, sign); }))
            return known.cause;
    return otherwise;
}

} // namespace

Cause causeOf(const GraphBreak& broken) {
    // The hints that follow the explanation name other causes.
    return lookUp(breaks, broken.kind + broken.detail.substr(0, broken.detail.find("Hint:")),
                  {"", "Dynamo cannot trace this Python.", "Move it out of the compiled function."});
}

/// Dynamo goes on in a new frame, which starts at the line of the plan's own function that broke.
void findResumedPlans(Program& program) {
    for (Id id = 1; id <= program.breaks.size(); ++id) {
        GraphBreak& broken = program.breaks[id];
        LocationId outermost = broken.location;
        while (outermost != 0 && program.locations[outermost].caller != 0)
            outermost = program.locations[outermost].caller;
        for (PlanId plan = program.plans.size(); plan > 0 && outermost != 0; --plan) {
            const Plan& next = program.plans[plan];
            if (next.location == outermost && next.frame > program.plans[broken.plan].frame &&
                (plan > broken.plan || broken.resumed == 0))
                broken.resumed = plan;
        }
    }
}

Cause causeOfKeepingApart(std::string_view reason) {
    return lookUp(keptApart, reason,
                  {"kept-apart", "The scheduler found nothing to gain by fusing them.", ""});
}

Cause causeOfSkippingGraphs(std::string_view reason) {
    return lookUp(skippedGraphs, reason,
                  {"", "Inductor judged that a CUDA graph would be unsafe.",
                   "Remove what Inductor names, or use the default mode."});
}

} // namespace fusescope::ir
