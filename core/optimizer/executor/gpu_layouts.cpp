#include "core/optimizer/executor/gpu_layouts.h"

#include <ATen/record_function.h>

namespace fusescope::optimizer {
namespace {

c10::Symbol attention() {
    return c10::Symbol::aten("scaled_dot_product_attention");
}

/// Whether the GPU has a fused kernel for these. Otherwise it multiplies matrices, as the CPU then does too.
bool fitsFusedAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value) {
    const auto isAligned = [](const at::Tensor& tensor) {
        return tensor.dim() == 4 && tensor.stride(3) == 1 && tensor.size(3) * tensor.element_size() % 16 == 0;
    };
    return query.scalar_type() != at::kDouble && isAligned(query) && isAligned(key) && isAligned(value) &&
           query.size(0) == key.size(0) && query.size(1) == key.size(1);
}

/// Unlike contiguous(), this also sets the strides of dimensions of size 1, which guards compare too.
void layOut(const at::Tensor& result, bool swapsHeadsAndSteps) {
    const c10::NoGradGuard noGrad;
    const at::DisableRecordFunctionGuard unrecorded;
    std::vector<std::int64_t> sizes = result.sizes().vec();
    if (swapsHeadsAndSteps)
        std::swap(sizes[1], sizes[2]);
    const at::Tensor dense = result.new_empty(sizes);
    const at::Tensor wanted = swapsHeadsAndSteps ? dense.transpose(1, 2) : dense;
    if (wanted.strides() != result.strides())
        result.set_data(wanted.copy_(result));
}

} // namespace

bool hasOtherLayoutOnGpu(const torch::jit::Node& node) {
    return node.kind() == c10::aten::group_norm || node.kind() == attention();
}

bool takeGpuLayout(c10::Symbol kind, c10::ArrayRef<c10::IValue> inputs, const at::Tensor& result) {
    if (kind != attention()) {
        layOut(result, false); // The GPU's group norm has no kernel for channels-last.
        return true;
    }
    const bool isFused = fitsFusedAttention(inputs[0].toTensor(), inputs[1].toTensor(), inputs[2].toTensor());
    if (result.element_size() >= 4) {
        layOut(result, isFused); // The only fused kernel for float32 writes each step's heads side by side.
        return true;
    }
    // In half precision, flash attention and cuDNN follow the query's layout, as the CPU does. With a mask, a
    // GPU before Hopper takes the kernel that float32 has.
    return !isFused || inputs[3].isNone() || result.transpose(1, 2).is_contiguous();
}

} // namespace fusescope::optimizer
