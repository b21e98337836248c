#pragma once

#include "core/run/trace.h"

#include <optional>
#include <string_view>

/// What a kernel's name and launch shape tell about it.
namespace fusescope::analysis {

/// Without return type, namespaces, template arguments and parameters: "bn_fw_tr_1C11_singleread".
/// A wrapper keeps what tells its uses apart: "vectorized_elementwise_kernel<AddFunctor>".
std::string shortKernelName(std::string_view name);
/// The name of its function alone, which Nsight Compute's filters match.
std::string kernelFunction(std::string_view name);

enum class TensorCores { Unknown, No, Yes };

/// What a verdict rests on, from the weakest to the strongest.
enum class Basis { None, Name, Instructions, Counters };

struct TensorCoreUse {
    TensorCores used = TensorCores::Unknown;
    std::string evidence; ///< A clause: "its name contains “ffma”".
    Basis basis = used == TensorCores::Unknown ? Basis::None : Basis::Name;
};

/// Judged by the name alone. TensorCoreEvidence knows better where the run has machine code or counters.
TensorCoreUse tensorCoreUse(std::string_view kernelName);

/// The name is that of a matmul, a convolution or fused attention, not of a helper such as a
/// transposition.
bool isMatrixKernel(std::string_view kernelName);
/// Convolutions, matmuls and the like, which libraries do better than any fuser.
bool isLibraryOp(std::string_view kind);
/// An op's name, forward or backward.
bool isConvolution(std::string_view kind);

struct Occupancy {
    double fraction = 0; ///< Of the threads that the GPU can hold at once.
    double blocksPerMultiprocessor = 0;
    std::string limit; ///< "grid size", "threads", "registers", "shared memory" or "block count".
};

/// Other makers' GPUs state a compute capability too, which means something else.
bool isNvidia(const run::Gpu& gpu);
/// By NVIDIA's rules. Nothing for another maker's GPU, or when the launch shape or the GPU's limits are
/// unknown.
std::optional<Occupancy> estimateOccupancy(const run::Launch& launch, const run::Gpu& gpu);
/// The GPU that this kernel, copy or memset ran on; null when the trace does not describe it.
const run::Gpu* gpuOf(const run::Trace& trace, const run::Event& work);

} // namespace fusescope::analysis
