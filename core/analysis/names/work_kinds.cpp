#include "core/analysis/names/work_kinds.h"

#include "core/analysis/names/kernel_words.h"
#include "core/analysis/names/kernels.h"
#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace fusescope::analysis {
namespace {

constexpr std::array<PartWords, partCount> partWords{{
    {"matrix", "Matrix", "Matmuls, convolutions and attention", 0x2563eb},
    {"elementwise", "Elementwise", "Work on each element by itself", 0x38a8e0},
    {"reduction", "Reduction", "Sums, norms, softmax and pooling", 0x0f9d8a},
    {"layout", "Layout", "Work that only changes a tensor's layout", 0x8b5cf6},
    {"other_compute", "Other kernels", "Kernels of which neither the op nor the name tells", 0x6b84b0},
    {"communication", "Communication", "Collectives, while nothing is computed", 0x5b9a2f},
    {"copies", "Copies", "Copies and memsets, while nothing else runs", 0xd667b8},
    {"untraced", "Untraced work", "The GPU runs work that was launched before the profiler started",
     0xd5d9e0},
    {"data_loading", "Idle: loading data", "The host is in a DataLoader", 0xdc4a3e},
    {"compiling", "Idle: compiling", "The host is compiling or loading kernels", 0x9a5b2e},
    {"queued", "Idle: between kernels", "The next work is launched and has not started", 0xb4bac6},
    {"profiler", "Idle: profiler", "The profiler holds the host up, which it would not without one",
     0x5f6b7a},
    {"guards", "Idle: checking guards", "Dynamo checks which compiled plan fits the call", 0xa3218f},
    {"optimizer", "Idle: optimizer", "The host is in the optimizer", 0xe07b1a},
    {"waiting", "Idle: waiting", "The host is blocked in a call to the GPU's driver", 0xb8767f},
    {"outside_ops", "Idle: outside ops", "No op runs for a millisecond or more", 0x858b96},
    {"dispatching", "Idle: dispatching", "The host is busy with Python, ops and launches", 0xe3b341},
}};

bool hasAnyOf(std::string_view name, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) { return contains(name, word); });
}

const KernelWords* rowFor(std::string_view name) {
    const std::string lower = lowerCase(name);
    const auto* found = std::ranges::find_if(kernelWords, [&](const KernelWords& row) {
        return std::ranges::any_of(split(row.words, ' '),
                                   [&](std::string_view word) { return contains(lower, word); });
    });
    return found != kernelWords.end() ? found : nullptr;
}

Part partByName(std::string_view name) {
    // A mangled name has its function near its start, and then the names of its arguments' types.
    constexpr std::size_t tellingLetters = 120;
    const std::string brief = shortKernelName(name).substr(0, tellingLetters);
    if (brief.starts_with("fused_") && brief == name && !hasAnyOf(brief, {"kernel", "moe", "norm"}))
        return Part::Elementwise; // NNC's.
    const KernelWords* row = rowFor(brief.starts_with("triton_") ? brief.substr(0, 10) : brief);
    if (row != nullptr && (row->part == Part::Communication || row->part == Part::Layout))
        return row->part;
    if (isMatrixKernel(name) && !contains(brief, "elementwise_"))
        return Part::Matrix;
    // Failing the function's own name, that of its namespace may tell.
    row = row != nullptr ? row : rowFor(name.substr(0, std::min(name.find('<'), tellingLetters)));
    return row != nullptr ? row->part : Part::OtherKernels;
}

} // namespace

const PartWords& wordsFor(Part part) {
    return partWords.at(static_cast<std::size_t>(part));
}

Part partOfKernel(std::string_view name, std::string_view op) {
    const Part byName = partByName(name);
    // These are what they are under any op, as when a convolution first converts its input.
    if (op.empty() || byName == Part::Layout || byName == Part::Communication ||
        name.starts_with("triton_") || contains(name.substr(0, 60), "elementwise_"))
        return byName;
    if (partOfOp(op) == Part::Matrix)
        return Part::Matrix;
    const KernelWords* row = rowFor(op);
    return row != nullptr && (row->settleOps || byName == Part::OtherKernels) ? row->part : byName;
}

std::optional<Part> partOfOp(std::string_view name) {
    if (name.starts_with("c10d::") || name.starts_with("gloo:"))
        return Part::Communication;
    if (name.starts_with("cpp_fused"))
        return hasAnyOf(name, {"softmax", "_norm", "_sum", "_mean", "_pool"}) ? Part::Reduction
                                                                              : Part::Elementwise;
    if (!ir::isAten(name) && !name.starts_with("mkldnn::") && !name.starts_with("quantized::"))
        return std::nullopt;
    if (isConvolution(name) || name.ends_with("mm") ||
        hasAnyOf(name, {"::linear", "matmul", "attention", "einsum", "lstm", "gru"}))
        return Part::Matrix;
    if (hasAnyOf(name, {"::contiguous", "::clone"}))
        return Part::Layout;
    if (ir::isAten(name, "copy_"))
        return Part::Copies;
    return hasAnyOf(name, {"softmax", "norm", "sum", "::mean", "::var", "::std", "pool", "amax", "argm",
                           "sort", "topk", "loss"})
               ? Part::Reduction
               : Part::Elementwise;
}

std::optional<Part> partOfHostRange(std::string_view name) {
    if (contains(name, "DataLoader") || contains(name, "enumerate(DataPipe)"))
        return Part::Loading;
    if (hasAnyOf(name, {"(dynamo_timed)", "_compile.compile_inner", "cuModuleLoad", "cuLibraryLoad"}))
        return Part::Compiling;
    if (name == "Activity Buffer Request" || name == "Buffer Flush" || name == "Instrumentation")
        return Part::Profiler;
    if (name == "TorchDynamo Cache Lookup")
        return Part::Guards;
    if (name.starts_with("Optimizer."))
        return Part::Optimizer;
    return std::nullopt;
}

bool blocksForGpu(std::string_view call) {
    return contains(call, "Synchronize") || call == "cudaMemcpy" || call == "hipMemcpy" ||
           call == "hipMemcpyWithStream";
}

} // namespace fusescope::analysis
