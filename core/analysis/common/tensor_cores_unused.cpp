#include "core/analysis/common/rules.h"

#include "core/analysis/facts/surroundings.h"
#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/names/kernels.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

constexpr double leastShare = 0.01;

struct Verdict {
    bool isMatrix = false;
    TensorCoreUse use;
};

struct Kernels : Tally {
    std::vector<ir::NodeId> nodes;
};

bool mentions(std::string_view name, std::initializer_list<const char*> words) {
    return std::ranges::any_of(words,
                               [&](const char* word) { return name.find(word) != std::string_view::npos; });
}

enum class Cause { FloatProduct, FloatConvolution, FloatWithoutTf32, Double, HalfConvolution, HalfProduct };

/// cuDNN also launches plain matmuls, so the op says more than the kernel's name.
Cause likelyCause(std::string_view kernel, std::string_view op, const run::Gpu* gpu) {
    const bool isCudnn =
        mentions(op, {"conv", "cudnn"}) || mentions(kernel, {"conv", "cudnn", "fprop", "dgrad", "wgrad"});
    if (mentions(kernel, {"half", "hgemm", "hcudnn", "fp16", "f16", "bfloat16", "_HHS_", "_BBS_", "_HB_"}))
        return isCudnn ? Cause::HalfConvolution : Cause::HalfProduct;
    if (mentions(kernel, {"dgemm", "<double"}))
        return Cause::Double;
    const bool lacksTf32 =
        gpu != nullptr && (!isNvidia(*gpu) || (gpu->computeMajor > 0 && gpu->computeMajor < 8));
    return lacksTf32 ? Cause::FloatWithoutTf32 : isCudnn ? Cause::FloatConvolution : Cause::FloatProduct;
}

/// The likely reason, and what to try.
std::pair<const char*, const char*> explain(Cause cause) {
    switch (cause) {
    case Cause::HalfConvolution:
        return {"They are in half precision already, so cuDNN probably has no tensor-core kernel for this "
                "layout or these channel counts.",
                "Use torch.channels_last (channels_last_3d for 3-D convolutions), and channel counts that "
                "are multiples of 8."};
    case Cause::HalfProduct:
        return {"They are in half precision already, so the matrices' sizes are the likely reason.",
                "Pad the matrices' dimensions to multiples of 8."};
    case Cause::Double:
        return {"They compute in float64.", "Use float32 with TF32, or half precision."};
    case Cause::FloatWithoutTf32:
        return {
            "They compute in float32, and this GPU's libraries use tensor cores mainly for half precision.",
            "Use half precision or autocast."};
    case Cause::FloatConvolution:
        return {
            "They are cuDNN's, in float32. It may use TF32 by default from Ampere on, so either that is "
            "turned "
            "off, or it chose otherwise for this layout or these channel counts.",
            "Leave torch.backends.cudnn.allow_tf32 on, and use torch.channels_last with channel counts that "
            "are multiples of 4. Or use half precision or autocast."};
    case Cause::FloatProduct:
        break;
    }
    return {"They compute in float32, which uses tensor cores only as TF32, from Ampere on.",
            "Use half precision or autocast; on Ampere and later, "
            "torch.set_float32_matmul_precision(\"high\") also does it."};
}

} // namespace

void tensorCoresUnused(const Evidence& evidence, Findings& findings) {
    if (evidence.run.isVirtual())
        return;
    const run::Trace& trace = evidence.trace;
    if (evidence.breakdown.isTooShort)
        return;
    const TensorCoreEvidence known(evidence.run);
    std::unordered_map<run::NameId, Verdict> verdicts;
    std::map<Cause, Kernels> byCause;
    std::int64_t withTensorCores = 0;
    for (const Sums::Row& kernel : evidence.sums.rows) {
        if (kernel.kind != run::EventKind::Kernel)
            continue;
        const std::string& name = trace.names[kernel.name];
        const auto [verdict, isNew] = verdicts.try_emplace(kernel.name);
        if (isNew)
            verdict->second = {isMatrixKernel(name), known.of(name)};
        withTensorCores += verdict->second.use.used == TensorCores::Yes ? kernel.count : 0;
        if (!verdict->second.isMatrix || verdict->second.use.used != TensorCores::No)
            continue;
        const run::Gpu* gpu = gpuOf(trace, {.track = kernel.stream});
        if (gpu != nullptr && gpu->computeMajor > 0 && gpu->computeMajor < 7)
            continue; // It has none.
        Kernels& kernels = byCause[likelyCause(name, kernel.op == 0 ? "" : trace.names[kernel.op], gpu)];
        kernels += kernel;
        if (kernel.node != 0 && std::ranges::count(kernels.nodes, kernel.node) == 0)
            kernels.nodes.push_back(kernel.node);
    }
    const GpuSummary& whole = evidence.sums.gpu;
    for (const auto& [cause, kernels] : byCause) {
        if (kernels.ns == 0 ||
            static_cast<double>(kernels.ns) < leastShare * static_cast<double>(whole.busyNs + whole.idleNs))
            continue;
        const run::Event& longest = trace.events[kernels.longest];
        const run::EventId op = owningOp(trace, longest);
        findings.push_back({
            .code = "tensor-cores-unused",
            .title = concat(plural(kernels.count, "matrix kernel"), " ran without tensor cores"),
            .message = concat("They took ", formatDuration(kernels.ns), "; ",
                              withTensorCores == 0 ? "no kernel is known to have used them"
                                                   : plural(withTensorCores, "other") + " did use them",
                              ". The longest is ", shortKernelName(trace.names[longest.name]),
                              op == 0 ? "" : ", from " + trace.names[trace.events[op].name],
                              longest.node == 0 ? "" : evidence.at(longest.node), ": ",
                              verdicts[longest.name].use.evidence, ". ", explain(cause).first),
            .advice = explain(cause).second,
            // Tensor cores make such kernels shorter, and do not remove them. Twice as fast is what can be
            // counted on.
            .stakeNs = kernels.ns / std::max<std::int64_t>(std::ssize(whole.devices), 1) / 2,
            .plan = kernels.nodes.empty() ? 0 : 1,
            .nodes = kernels.nodes,
            .call = longest.call,
            .event = kernels.longest,
        });
        if (cause == Cause::FloatProduct || cause == Cause::FloatWithoutTf32 ||
            cause == Cause::HalfConvolution)
            findings.back().setting = {"--apply", cause == Cause::FloatProduct      ? "tf32"
                                                  : cause == Cause::HalfConvolution ? "channels-last"
                                                                                    : "autocast"};
    }
}

} // namespace fusescope::analysis::rules
