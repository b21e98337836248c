#include "core/optimizer/model/variants.h"

#include <ATen/autocast_mode.h>
#include <torch/csrc/jit/passes/frozen_linear_transpose.h>
#include <torch/csrc/jit/passes/remove_mutation.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>

namespace fusescope::optimizer {

at::Tensor adaptedInput(const at::Tensor& tensor, const run::Variant& variant) {
    at::Tensor result = tensor;
    if (result.is_floating_point() && (variant.has("fp16") || variant.has("bf16")))
        result = result.to(variant.has("fp16") ? at::kHalf : at::kBFloat16);
    if (result.dim() == 4 && variant.has("channels-last"))
        result = result.contiguous(at::MemoryFormat::ChannelsLast);
    return result;
}

jit::Module transformed(jit::Module module, const run::Variant& variant, const std::string& method,
                        bool plansForGpu) {
    const c10::NoGradGuard noGrad;
    const auto adapt = [&](const auto& tensors) {
        for (const at::Tensor& tensor : tensors)
            if (const at::Tensor changed = tensor.defined() ? adaptedInput(tensor, variant) : tensor;
                !changed.is_same(tensor))
                tensor.set_data(changed);
    };
    adapt(module.parameters());
    adapt(module.buffers());
    if (!variant.freezes())
        return module;

    const auto others = method == "forward" ? std::vector<std::string>() : std::vector{method};
    module.eval();
    module = jit::freeze(module, others);
    std::shared_ptr<jit::Graph> graph = module.get_method(method).graph();
    if (variant.has("functional"))
        jit::RemoveTensorMutation(graph);
    if (variant.has("inference") && plansForGpu)
        jit::FrozenLinearTranspose(graph);
    else if (variant.has("inference"))
        module = jit::optimize_for_inference(module, others);
    return module;
}

VariantModes::VariantModes(const run::Variant& variant)
    : tf32_(variant.has("tf32")), unoptimized_(variant.has("unoptimized")) {
    if (tf32_)
        at::globalContext().setFloat32MatmulPrecision("high");
    if (unoptimized_)
        jit::setGraphExecutorOptimize(false);
}

VariantModes::~VariantModes() {
    if (tf32_)
        at::globalContext().setFloat32MatmulPrecision("highest");
    if (unoptimized_)
        jit::setGraphExecutorOptimize(true);
}

VariantAutocast::VariantAutocast(const run::Variant& variant, c10::DeviceType device)
    : device_(device), isOn_(variant.has("autocast")) {
    if (isOn_) {
        at::autocast::set_autocast_dtype(device, at::kHalf);
        at::autocast::set_autocast_enabled(device, true);
    }
}

VariantAutocast::~VariantAutocast() {
    if (isOn_) {
        at::autocast::set_autocast_enabled(device_, false);
        at::autocast::clear_cache();
    }
}

} // namespace fusescope::optimizer
