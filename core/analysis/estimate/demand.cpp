#include "core/analysis/estimate/demand.h"

#include "core/analysis/names/kernels.h"
#include "core/analysis/names/work_kinds.h"
#include "core/ir/kinds.h"
#include "core/run/library_call.h"
#include "core/support/text.h"
#include "core/support/whole_number.h"

#include <algorithm>
#include <cmath>

namespace fusescope::analysis {
namespace {

constexpr int mostRanksInMachine = 8;

bool hasWord(std::string_view name, std::string_view words) {
    return std::ranges::any_of(split(words, ' '),
                               [&](std::string_view word) { return contains(name, word); });
}

double sizeAt(const ir::TensorType& tensor, std::ptrdiff_t axis) {
    const ir::TensorType::Sizes sizes = tensor.sizes.value_or(ir::TensorType::Sizes());
    axis += axis < 0 ? std::ssize(sizes) : 0;
    return axis >= 0 && axis < std::ssize(sizes) ? static_cast<double>(ir::fixedSize(sizes[axis]).value_or(1))
                                                 : 1;
}

double paddingOf(double size, double block) {
    return std::ceil(std::max(size, 1.0) / block) * block / std::max(size, 1.0);
}

double bytesIn(const std::vector<ir::TensorType>& tensors) {
    double most = 0;
    for (const ir::TensorType& tensor : tensors)
        most = std::max(most, static_cast<double>(tensor.elements().value_or(0)) * tensor.elementBytes());
    return most;
}

/// The virtual GPU says so. In a trace, the kernel's name does.
void settleTf32(const ir::Node& op, std::string_view kernel, Demand& demand) {
    if (demand.dtype == "f32" &&
        (run::isLibraryCall(kernel) ? ir::attribute(op, "tf32") == "True"
                                    : tensorCoreUse(kernel).used == TensorCores::Yes))
        demand.dtype = "tf32";
}

KernelKind kindOfProduct(std::string_view dtype) {
    return dtype == "f32"    ? KernelKind::FloatMatmul
           : dtype == "tf32" ? KernelKind::Tf32Matmul
                             : KernelKind::Matmul;
}

void shapeProduct(const ir::Node& op, const std::vector<ir::TensorType>& inputs, Demand& demand) {
    const std::size_t at = ir::leftMatrixOf(op.kind);
    const ir::TensorType& left = inputs[std::min(at, inputs.size() - 1)];
    const ir::TensorType& right = inputs[std::min(at + 1, inputs.size() - 1)];
    demand.kind = kindOfProduct(demand.dtype);
    demand.rows = sizeAt(left, -2);
    demand.columns = sizeAt(right, -1);
    demand.matrices = sizeAt(left, -3);
    // What must be aligned is the distance from one row or column to the next.
    const auto isAligned = [&](const ir::TensorType& matrix) {
        const bool isTransposed = matrix.strides && !matrix.strides->empty() && matrix.strides->back() != "1";
        return std::fmod(sizeAt(matrix, isTransposed ? -2 : -1) * matrix.elementBytes(), 16) == 0;
    };
    if (demand.kind == KernelKind::Matmul &&
        (!isAligned(left) || !isAligned(right) || std::fmod(demand.columns * left.elementBytes(), 16) != 0))
        demand.kind = KernelKind::UnalignedMatmul;
}

/// As the product that cuDNN makes of it: a row for each position, and a column for each channel of the
/// result.
void shapeConvolution(const ir::Node& op, const std::vector<ir::TensorType>& inputs, Demand& demand) {
    constexpr double leastChannels = 8;
    const std::size_t first = op.kind.ends_with("backward") ? 1 : 0;
    const ir::TensorType& input = inputs[std::min(first, inputs.size() - 1)];
    const ir::TensorType& weight = inputs[std::min(first + 1, inputs.size() - 1)];
    const double channels = std::max(sizeAt(weight, 1), 1.0);
    const bool isChannelsLast = input.strides && input.strides->size() > 2 && (*input.strides)[1] == "1";
    // Tensor cores are of little use for a first layer's three channels, or for one at a time.
    if (channels < leastChannels)
        demand.dtype = "f32";
    demand.kind = channels == 1 && sizeAt(input, 1) > 1 ? KernelKind::DepthwiseConvolution
                  : demand.dtype == "f32"               ? KernelKind::FloatConvolution
                  : isChannelsLast                      ? KernelKind::ChannelsLastConvolution
                                                        : KernelKind::Convolution;
    // The gradients of the input and of the weight are two kernels, which both read that of the result.
    demand.bytes += first == 1 ? bytesIn({inputs.front()}) : 0;
    // Tensor cores want the channels innermost, so all but a plain product's tensors are rewritten on the
    // way.
    const bool isProduct = static_cast<double>(weight.elements().value_or(0)) == sizeAt(weight, 0) * channels;
    demand.bytes *= demand.kind == KernelKind::Convolution && !isProduct ? 3 : 1;
    if (demand.kind == KernelKind::DepthwiseConvolution)
        return;
    demand.columns = sizeAt(weight, 0);
    demand.rows = demand.operations / 2 / std::max(static_cast<double>(weight.elements().value_or(1)), 1.0);
}

/// Queries and keys go in blocks, and under a causal mask the blocks on the diagonal are computed whole.
void shapeAttention(const ir::Node& op, const std::vector<ir::TensorType>& inputs, Demand& demand) {
    constexpr double queriesInBlock = 64;
    constexpr double keysInBlock = 128;
    const std::size_t first = op.kind.ends_with("backward") ? 1 : 0;
    const int axis = contains(op.kind, "::_flash_") || contains(op.kind, "::_efficient_") ? 1 : 2;
    const double queries = sizeAt(inputs[std::min(first, inputs.size() - 1)], axis);
    const double keys = sizeAt(inputs[std::min(first + 1, inputs.size() - 1)], axis);
    const bool isHalved = ir::attribute(op, "is_causal") == "True" && queries == keys;
    demand.padding = paddingOf(queries, queriesInBlock) * paddingOf(keys, keysInBlock) *
                     (isHalved ? 1 + 1 / std::ceil(std::max(keys, 1.0) / keysInBlock) : 1);
    demand.kind = contains(op.kind, "cudnn")   ? KernelKind::Attention
                  : contains(op.kind, "flash") ? KernelKind::FlashAttention
                                               : KernelKind::OtherAttention;
}

/// A ring passes each byte to all but one of the ranks, and an all-reduce goes round twice.
std::optional<Demand> demandOfCollective(const ir::Node& op) {
    const auto ranks = static_cast<double>(wholeNumber(ir::attribute(op, "ranks")).value_or(0));
    if (ranks < 1 || ranks > mostRanksInMachine)
        return std::nullopt;
    const double rounds = contains(op.kind, "allreduce") ? 2 : 1;
    const bool isWhole = hasWord(op.kind, "broadcast send recv");
    Demand demand{{0, bytesIn(ir::recordedInputs(op)) * (isWhole ? 1 : rounds * (ranks - 1) / ranks)}};
    demand.kind = KernelKind::Collective;
    demand.hops = rounds * (ranks - 1);
    return demand;
}

KernelKind kindOfPlainOp(std::string_view op, std::string_view kernel) {
    if (kernel.starts_with("triton_"))
        return kindByName(kernel);
    if (op.starts_with("triton"))
        return partOfKernel(kernel) == Part::Reduction ? KernelKind::TritonReduction
                                                       : KernelKind::TritonPointwise;
    for (const auto& [words, kind] : {std::pair("batch_norm", KernelKind::BatchNorm),
                                      {"layer_norm group_norm rms_norm", KernelKind::Norm},
                                      {"softmax", KernelKind::Softmax},
                                      {"pool", KernelKind::Pooling},
                                      {"cum sort topk unique", KernelKind::Scan}})
        if (hasWord(op, words))
            return kind;
    return kindByName(kernel);
}

} // namespace

std::string_view nameOf(KernelKind kind) {
    constexpr std::array<std::string_view, kernelKindCount> names{"matmul",
                                                                  "unaligned-matmul",
                                                                  "tf32-matmul",
                                                                  "float-matmul",
                                                                  "convolution",
                                                                  "channels-last-convolution",
                                                                  "float-convolution",
                                                                  "depthwise-convolution",
                                                                  "attention",
                                                                  "flash-attention",
                                                                  "other-attention",
                                                                  "elementwise",
                                                                  "strided-elementwise",
                                                                  "reduction",
                                                                  "norm",
                                                                  "batch-norm",
                                                                  "softmax",
                                                                  "pooling",
                                                                  "scan",
                                                                  "triton-pointwise",
                                                                  "triton-reduction",
                                                                  "collective",
                                                                  "pinned-copy",
                                                                  "pageable-copy"};
    return names.at(static_cast<std::size_t>(kind));
}

KernelKind kindByName(std::string_view kernel) {
    constexpr std::size_t tellingLetters = 120;
    const Part part = partOfKernel(kernel);
    if (part == Part::Communication || part == Part::Matrix)
        return part == Part::Matrix ? KernelKind::Matmul : KernelKind::Collective;
    if (kernel.starts_with("triton_") || kernel.starts_with("fused_"))
        return part == Part::Reduction ? KernelKind::TritonReduction : KernelKind::TritonPointwise;
    if (hasWord(kernel.substr(0, tellingLetters), "vectorized_elementwise multi_tensor_apply _vec"))
        return KernelKind::Elementwise;
    return part == Part::Reduction ? KernelKind::Reduction : KernelKind::StridedElementwise;
}

std::optional<Demand> demandOfOp(const ir::Node& op, const ir::Program& program, std::string_view kernel) {
    if (partOfOp(op.kind) == Part::Communication || kindByName(kernel) == KernelKind::Collective)
        return demandOfCollective(op);
    const std::optional<Arithmetic> work = tracedArithmetic(op, program);
    const std::vector<ir::TensorType> inputs = ir::recordedInputs(op);
    if (!work || !std::isfinite(work->bytes + work->operations) || ir::attribute(op, "multiplies") == "True")
        return std::nullopt;
    Demand demand{*work};
    if (inputs.size() > 1 && (ir::isProduct(op.kind) || isConvolution(op.kind))) {
        settleTf32(op, kernel, demand);
        (ir::isProduct(op.kind) ? shapeProduct : shapeConvolution)(op, inputs, demand);
    } else if (!inputs.empty() && partOfOp(op.kind) == Part::Matrix && contains(op.kind, "attention")) {
        shapeAttention(op, inputs, demand);
    } else if (ir::isAmong(op.kind, "addmv dot vdot")) {
        demand.kind = KernelKind::Reduction;
    } else {
        demand.kind = kindOfPlainOp(op.kind, kernel);
        // What a library or an extension computes does not follow from the sizes of its tensors.
        if (multiplies(demand.kind) || (run::isLibraryCall(kernel) && demand.kind != KernelKind::BatchNorm))
            return std::nullopt;
    }
    return demand;
}

Demand demandOfGroup(const Arithmetic& work, std::string_view kernel) {
    const KernelKind kind = kindByName(kernel);
    Demand demand{work, multiplies(kind) ? kindOfProduct(work.dtype) : kind};
    // A group's operations count each of its ops, and those cost next to nothing beside its memory traffic.
    demand.operations = multiplies(kind) ? work.operations : 0;
    return demand;
}

Demand demandOfCopy(std::string_view name, std::int64_t bytes) {
    const bool isToOrFromHost = hasWord(name, "HtoD DtoH");
    return {{0, static_cast<double>(bytes) * (isToOrFromHost || name.starts_with("Memset") ? 1 : 2), "f32"},
            !isToOrFromHost            ? KernelKind::Elementwise
            : contains(name, "Pinned") ? KernelKind::PinnedCopy
                                       : KernelKind::PageableCopy};
}

} // namespace fusescope::analysis
