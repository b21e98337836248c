#include "core/ir/compile/causes.h"

#include "core/support/text.h"

#include <algorithm>
#include <span>

namespace fusescope::ir {
namespace {

constexpr KnownCause keptApart[] = {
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

constexpr KnownCause skippedGraphs[] = {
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

constexpr KnownCause bypasses[] = {
    {"autograd_function_apply|autograd.function",
     {"autograd-function", "The graph holds a custom autograd.Function, whose code the key does not cover.",
      "Set torch._functorch.config.autograd_cache_allow_custom_autograd_functions = True. That is safe if "
      "its "
      "forward and backward depend on nothing but their code and their arguments.",
      "torch._functorch.config.autograd_cache_allow_custom_autograd_functions=True"}},
    {"custom pass|custom_pass|communication_pass",
     {"custom-pass", "A custom pass is a plain function, which PyTorch cannot hash.",
      "Make the pass a torch._inductor.custom_graph_pass.CustomGraphPass with a uuid()."}},
    {"uuid|cache_hash",
     {"unhashed-callback", "A callback that shapes the graph has nothing to be known by in the key.",
      "Give it the uuid() or the cache_hash that PyTorch's reason asks for."}},
    {"freezing|frozen constants|constant folding",
     {"freezing", "Freezing folds the weights into the graph.",
      "To start quickly with frozen weights, compile once with AOTInductor and load the package."}},
};

} // namespace

Cause lookUp(std::span<const KnownCause> table, std::string_view reason, const Cause& otherwise) {
    const std::string text = lowerCase(reason);
    for (const KnownCause& known : table)
        if (text == known.cause.name ||
            std::ranges::any_of(split(known.signs, '|'), [&](auto sign) { return contains(text, sign); }))
            return known.cause;
    return otherwise;
}

Cause causeOfBypass(std::string_view reason) {
    return lookUp(bypasses, reason, {});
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
