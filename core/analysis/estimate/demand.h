#pragma once

#include "core/analysis/facts/arithmetic.h"

#include <span>

namespace fusescope::analysis {

/// Kernels of one kind share their fitted rates.
enum class KernelKind {
    Matmul,
    UnalignedMatmul, ///< A size is no multiple of 16 bytes, which rules out the fastest kernels.
    Tf32Matmul,
    FloatMatmul,
    Convolution, ///< On tensor cores, with the layout conversions that cuDNN needs around it.
    ChannelsLastConvolution,
    FloatConvolution,
    DepthwiseConvolution,
    Attention,      ///< The best kernel for the GPU, such as cuDNN's or FlashAttention 3.
    FlashAttention, ///< PyTorch's own, which is FlashAttention 2 on every GPU.
    OtherAttention,
    Elementwise,
    StridedElementwise, ///< It works out each element's address, as for a broadcast, a cast or a gather.
    Reduction,
    Norm,
    BatchNorm,
    Softmax,
    Pooling,
    Scan, ///< Sorts too.
    TritonPointwise,
    TritonReduction,
    Collective,
    PinnedCopy,
    PageableCopy,
};
inline constexpr std::size_t kernelKindCount = static_cast<std::size_t>(KernelKind::PageableCopy) + 1;

/// "matmul", "flash-attention"
std::string_view nameOf(KernelKind kind);
constexpr bool multiplies(KernelKind kind) {
    return kind <= KernelKind::OtherAttention;
}

/// What one run of an op asks of any GPU. Unless it multiplies matrices, its operations are the elements that
/// it goes through.
struct Demand : Arithmetic {
    KernelKind kind = KernelKind::Elementwise;
    int launches = 1;
    double blocks = 0; ///< Of its largest grid. 0 where that is not known.
    double rows = 0;   ///< These three are of the matrices that it makes, where those are known.
    double columns = 0;
    double matrices = 1;
    double padding =
        1;           ///< What it computes for each operation that is needed, since it works in whole blocks.
    double hops = 1; ///< Between ranks, in a collective.
};

/// `kernel` is the name of the op's main kernel. Nothing where the op's shapes do not tell its work.
std::optional<Demand> demandOfOp(const ir::Node& op, const ir::Program& program, std::string_view kernel);
/// For a generated kernel, whose work its compiler knows.
Demand demandOfGroup(const Arithmetic& work, std::string_view kernel);
/// For a copy or a memset, by its name on the timeline.
Demand demandOfCopy(std::string_view name, std::int64_t bytes);
KernelKind kindByName(std::string_view kernel);

} // namespace fusescope::analysis
