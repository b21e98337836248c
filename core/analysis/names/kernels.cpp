#include "core/analysis/names/kernels.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace fusescope::analysis {
namespace {

using Words = std::initializer_list<std::string_view>;

std::string_view firstContained(std::string_view text, Words words) {
    for (const std::string_view word : words)
        if (text.find(word) != std::string_view::npos)
            return word;
    return {};
}

bool isIdentifierCharacter(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

/// The names in a C++ signature that are not namespaces, from the function's own up to its parameters.
std::vector<std::string_view> unqualifiedNames(std::string_view signature) {
    std::vector<std::string_view> names;
    int angles = 0;
    int parentheses = 0; // Inside these, < and > are operators.
    for (std::size_t at = 0; at < signature.size();) {
        const std::string_view rest = signature.substr(at);
        const auto length = static_cast<std::size_t>(
            std::find_if_not(rest.begin(), rest.end(), isIdentifierCharacter) - rest.begin());
        const bool isUnnamed = rest.starts_with("(anonymous namespace)") || rest.starts_with("<unnamed>");
        // What came before a space at the top was the return type.
        if ((isUnnamed || length > 0) && angles == 0 && at > 0 && signature[at - 1] == ' ')
            names.clear();
        if (isUnnamed) {
            at += rest.find_first_of(")>") + 1;
        } else if (length > 0) {
            if (!rest.substr(length).starts_with("::") && rest.substr(0, length) != "void")
                names.push_back(rest.substr(0, length));
            at += length;
        } else if (rest.front() == '(' && angles == 0) {
            break;
        } else {
            parentheses += rest.front() == '(' ? 1 : rest.front() == ')' ? -1 : 0;
            angles += parentheses > 0 ? 0 : rest.front() == '<' ? 1 : rest.front() == '>' ? -1 : 0;
            ++at;
        }
    }
    return names;
}

/// Of a wrapper's template arguments, the first that says what is computed.
std::string_view payload(const std::vector<std::string_view>& names) {
    for (std::size_t i = 1; i < names.size(); ++i) {
        const std::string_view name = names[i];
        const bool plumbing = name.starts_with("gpu_") || name.ends_with("naryFunctor") ||
                              name.starts_with("TensorIterator") || name == "ReduceOp" ||
                              name == "func_wrapper_t";
        if (!plumbing &&
            !firstContained(lowerCase(name), {"functor", "kernel", "ops", "cuda", "launch_"}).empty())
            return name;
    }
    return {};
}

/// The part of a fused attention kernel's name that tells it from the helpers which only rescale and convert.
std::string_view attentionWord(std::string_view lowerName) {
    return firstContained(lowerName, {"flash_fwd_kernel<", "flash_fwd_splitkv_kernel", "flash_bwd_dq_dk_dv",
                                      "flashattnfwdsm", "flashattnbwdsm", "fmha_v2", "fmha_cutlass",
                                      "_flash_fprop", "_flash_bprop", "fmhafwdkernel", "fmhabwddqdkdvkernel",
                                      "bwd_kernel_dk_dv", "bwd_kernel_dq", "attn_fwd"});
}

/// PyTorch's memory-efficient attention ends its name with the oldest architecture that it is for. Half
/// precision has tensor cores from Volta on, and float32 from Ampere on.
bool isAttentionWithoutTensorCores(std::string_view lowerName) {
    return lowerName.starts_with("fmha_cutlass") &&
           (lowerName.ends_with("_sm50") || (contains(lowerName, "_f32_") && !lowerName.ends_with("_sm80")));
}

/// AMD's Tensile names a matrix instruction by its shape, as in "_MI32x32x8x1_".
bool namesMatrixInstruction(std::string_view lowerName) {
    return !firstContained(lowerName, {"_mi4x4x", "_mi16x16x", "_mi32x32x"}).empty();
}

bool isGeneratedLoop(std::string_view name) {
    return name.starts_with("triton_poi") || name.starts_with("triton_red") || name.starts_with("triton_per");
}

double roundUp(double value, double unit) {
    return std::ceil(value / unit) * unit;
}

/// From the CUDA programming guide's table of compute capabilities.
int maxResidentBlocks(const run::Gpu& gpu) {
    const std::int64_t capability = std::int64_t{gpu.computeMajor} * 10 + gpu.computeMinor;
    if (capability < 50 || capability == 75 || capability == 86 || capability == 87)
        return 16;
    return capability == 89 || capability >= 110 ? 24 : 32;
}

} // namespace

std::string kernelFunction(std::string_view name) {
    const std::vector<std::string_view> names = unqualifiedNames(name);
    return names.empty() ? "" : std::string(names.front());
}

std::string shortKernelName(std::string_view name) {
    const bool signature = name.starts_with("void ") || contains(name, "::") ||
                           (name.ends_with(')') && name.find(' ') > name.find('('));
    const std::vector<std::string_view> names = unqualifiedNames(name);
    if (!signature || names.empty())
        return std::string(name);
    const std::string_view function = names.front();
    const std::string_view inner = payload(names);
    if (names.size() > 1 && (function == "Kernel" || function == "Kernel2"))
        return std::string(names[1]);
    // CUTLASS 3 launches every kernel through this, sometimes inside a test for the architecture.
    if (const auto launched =
            std::find_if(names.begin() + 1, names.end(),
                         [](std::string_view each) { return !each.starts_with("enable_"); });
        function == "device_kernel" && launched != names.end())
        return std::string(*launched);
    // Only its namespace tells what such a function does, as in cuBLAS's "gemvx::kernel".
    const std::string_view before = name.substr(0, static_cast<std::size_t>(function.data() - name.data()));
    if (function == "kernel" && before.ends_with("::"))
        return concat(before.substr(before.substr(0, before.size() - 2).find_last_of(": ") + 1), function);
    if (!inner.empty() && (function.ends_with("elementwise_kernel") || function == "reduce_kernel"))
        return concat(function, '<', inner, '>');
    return std::string(function);
}

TensorCoreUse tensorCoreUse(std::string_view kernelName) {
    if (kernelName.starts_with("fused_"))
        return {TensorCores::No, "NNC generates no tensor-core instructions"};
    if (isGeneratedLoop(kernelName))
        return {TensorCores::No, "its name is that of a loop of Inductor's, which multiplies no matrices"};
    const std::string name = lowerCase(kernelName);
    const auto because = [](TensorCores used, std::string_view word, std::string_view meaning) {
        return TensorCoreUse{used, concat("its name contains “", word, "”, ", meaning)};
    };
    // These come first: such kernels' names also hold words of the families below.
    if (const auto word = firstContained(name, {"ffma", "simt"}); !word.empty())
        return because(TensorCores::No, word, "which marks ordinary arithmetic units");
    if (const auto word =
            firstContained(name, {"nvjet", "tensorop", "warpgroupsize", "tensor16x8", "tensor8x8", "gmma",
                                  "wmma", "16816", "1688", "s884", "h884", "i8816"});
        !word.empty())
        return because(TensorCores::Yes, word, "which marks tensor-core instructions");
    if (isAttentionWithoutTensorCores(lowerCase(shortKernelName(kernelName))))
        return {TensorCores::No,
                "it is attention for a dtype that this architecture has no tensor cores for"};
    if (const auto word = attentionWord(name); !word.empty())
        return because(TensorCores::Yes, word, "which marks attention that is built on tensor cores");
    if (const auto word = firstContained(name, {"mfma", "xdl", "_gtcx"}); !word.empty())
        return because(TensorCores::Yes, word, "which marks AMD's matrix cores");
    if (name.starts_with("cijk_"))
        return namesMatrixInstruction(name)
                   ? TensorCoreUse{TensorCores::Yes,
                                   "its name gives the shape of an instruction of AMD's matrix cores"}
                   : TensorCoreUse{!contains(name, "_mt") ? TensorCores::Unknown : TensorCores::No,
                                   "its name gives no instruction of AMD's matrix cores"};
    if (const auto word = firstContained(name, {"_sgemm", "_scudnn"}); !word.empty())
        return because(TensorCores::No, word.substr(1), "which marks plain single precision");
    if (const auto word =
            firstContained(name, {"dgrad_engine", "dgrad2d_alg1", "dgrad_alg1", "wgrad_alg0_engine",
                                  "wgrad_alg1_engine", "conv2d_grouped_direct"});
        !word.empty())
        return because(TensorCores::No, word, "which is one of cuDNN's plain convolutions");
    if (const auto word = firstContained(name, {"elementwise_kernel", "reduce_kernel", "bn_fw_", "bn_bw_",
                                                "_norm_", "softmax_warp", "_pool", "nchwtonhwc", "nhwctonchw",
                                                "multi_tensor_apply", "nccl"});
        !word.empty())
        return because(TensorCores::No, word, "and such kernels multiply no matrices");
    return {TensorCores::Unknown, "its name does not tell"};
}

bool isMatrixKernel(std::string_view kernelName) {
    const std::string name = lowerCase(shortKernelName(kernelName));
    if (!attentionWord(lowerCase(kernelName)).empty() || (name.starts_with("cijk_") && contains(name, "_mt")))
        return true;
    return !name.starts_with("fused_") && !isGeneratedLoop(name) &&
           firstContained(name, {"offsets", "reduce", "convert"}).empty() &&
           !firstContained(name, {"gemm", "nvjet", "conv", "scudnn", "884cudnn", "1688cudnn", "16816cudnn",
                                  "fprop", "dgrad", "wgrad_"})
                .empty();
}

bool isNvidia(const run::Gpu& gpu) {
    return firstContained(lowerCase(gpu.name), {"amd", "instinct", "radeon", "gfx", "intel"}).empty();
}

std::optional<Occupancy> estimateOccupancy(const run::Launch& launch, const run::Gpu& gpu) {
    const double threads = 1.0 * launch.block[0] * launch.block[1] * launch.block[2];
    const double blocks = 1.0 * launch.grid[0] * launch.grid[1] * launch.grid[2];
    if (!isNvidia(gpu) || threads <= 0 || threads > gpu.maxThreads || blocks <= 0 || gpu.multiprocessors <= 0)
        return std::nullopt;

    Occupancy result{0, blocks / gpu.multiprocessors, "grid size"};
    double resident = result.blocksPerMultiprocessor;
    const auto limitTo = [&](double most, const char* cause) {
        if (std::floor(most) < resident) {
            resident = std::floor(most);
            result.limit = cause;
        }
    };
    constexpr double warpSize = 32;
    const double warps = roundUp(threads, warpSize) / warpSize;
    limitTo(gpu.maxThreads / (warps * warpSize), "threads");
    limitTo(maxResidentBlocks(gpu), "block count");
    if (launch.registers > 0 && gpu.registers > 0) {
        // Each of a multiprocessor's four partitions gives registers to whole warps, 256 at a time.
        const double warpsInPartition = gpu.registers / 4.0 / roundUp(launch.registers * warpSize, 256);
        limitTo(4 * std::floor(warpsInPartition) / warps, "registers");
    }
    if (launch.sharedBytes > 0 && gpu.sharedBytes > 0) {
        // Since Ampere the driver reserves 1 KiB for each block.
        const double taken = gpu.computeMajor >= 8 ? roundUp(launch.sharedBytes + 1024.0, 128)
                                                   : roundUp(launch.sharedBytes, 256);
        limitTo(std::max(1.0, gpu.sharedBytes / taken), "shared memory");
    }
    result.fraction = resident * threads / gpu.maxThreads;
    return result;
}

const run::Gpu* gpuOf(const run::Trace& trace, const run::Event& work) {
    for (const run::Gpu& gpu : trace.gpus)
        if (trace.tracks.has(work.track) && gpu.index == trace.tracks[work.track].owner)
            return &gpu;
    return nullptr;
}

bool isConvolution(std::string_view kind) {
    return contains(kind, "conv") && !contains(kind, "convert");
}

bool isLibraryOp(std::string_view kind) {
    constexpr std::array words{"conv", "linear",    "matmul",     "einsum",     "attention",
                               "pool", "softmax",   "layer_norm", "group_norm", "lstm",
                               "gru",  "embedding", "upsample",   "fft",        "grid_sampler"};
    const std::string_view name = ir::unqualified(kind);
    return name.ends_with("mm") || std::ranges::any_of(words, [&](const char* word) {
               return name.find(word) != std::string_view::npos;
           });
}

} // namespace fusescope::analysis
