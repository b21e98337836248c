#pragma once

#include "core/analysis/names/work_kinds.h"

#include <array>

namespace fusescope::analysis {

/// Words in the name of a kernel, or of what launched it, that say what it does.
struct KernelWords {
    Part part;
    /// Whether they also settle it in an op's name, for every kernel that the op launches itself.
    bool settleOps;
    std::string_view words; ///< In lower case, between spaces.
};

/// The first row with a word that the name contains decides.
inline constexpr auto kernelWords = std::to_array<KernelWords>({
    {Part::Communication, true,
     "nccl rccl nvshmem deep_ep all_reduce allreduce all_gather allgather reduce_scatter reducescatter "
     "all_to_all "
     "alltoall cross_device_reduce quickreduce"},
    // A generated kernel is named after the ops in it, so only its start says what it is.
    {Part::Matrix, false, "triton_tem"},
    {Part::Reduction, false, "triton_red triton_per triton_spl"},
    {Part::Elementwise, false, "triton_poi triton_for elementwise_"},
    {Part::Layout, false, "nchwtonhwc nhwctonchw ncdhwtondhwc ndhwctoncdhw tensortransform transpose_"},
    // These sit beside a product or attention, and are named after it.
    {Part::Reduction, false, "routing topk align_block finalize merge_attn merge_state"},
    {Part::Elementwise, true, "and_cache store_kv kv_indices"},
    {Part::Matrix, true,
     "gemm gemv matmul _mm_ bmm marlin machete attention attn fmha mha_ mla_ flashinfer::batch"},
    {Part::Matrix, false, "winograd splitkreduce flash_ fused_moe_kernel fmoe wvsplitk"},
    {Part::Reduction, true, "softmax norm pool"},
    {Part::Reduction, false,
     "reduce bn_fw_tr bn_bw scan moments nll_loss cross_entropy sum_ _sum sort sampling argmax histogram"},
    {Part::Elementwise, false,
     "bn_fw_inf multi_tensor_apply catarray gather scatter index indices rotary rope act_and_mul silu gelu "
     "swiglu "
     "activation quant embedding dropout adam copy fill cast convert"},
});

} // namespace fusescope::analysis
