#include "reports/redaction/public_words.h"

#include "core/support/embedded.h"
#include "core/support/text.h"

#include <algorithm>
#include <regex>
#include <unordered_set>

namespace fusescope::reports::public_words {
namespace {

using Words = std::unordered_set<std::string_view>;

Words wordsOf(std::string_view text) {
    Words words;
    for (const std::string_view line : split(trim(text), '\n'))
        for (const std::string_view word : split(line, ' '))
            words.insert(word);
    return words;
}

bool startsWithAny(std::string_view text, const Words& prefixes) {
    return std::ranges::any_of(prefixes, [text](std::string_view each) { return text.starts_with(each); });
}

bool isNumbered(std::string_view text, std::string_view prefix) {
    return text.starts_with(prefix) &&
           text.find_first_not_of("0123456789", prefix.size()) == std::string::npos;
}

bool isIdentifier(std::string_view text, std::string_view others = {}) {
    return std::ranges::all_of(text, [others](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' ||
               others.find(letter) != std::string::npos;
    });
}

} // namespace

bool hasOnlyLibraryWords(std::string_view name) {
    static const Words listed = wordsOf(embedded::libraryWords);
    // From older releases, from Triton's, AMD's and Intel's names, and from the names of copies.
    static const Words others = wordsOf(
        "bucket compacted congruous contig criterion cunn ddp lookup multiplicand multistage optimal "
        "pageable "
        "persistent pinned predicated raked reducer tfloat unnamed hto dto pto ato htod dtoh dtod unknown "
        "triton poi red per tem fused cijk alik ailk bljk bjlk hhs bbs bh sb mt mi mfma xdl hip ur ze gloo "
        "maxwell volta turing ampere hopper scudnn hcudnn "
        // From the names of attributes and of Inductor's passes.
        "inductor cpp arg library break operator getitem truediv floordiv iadd isub imul lowering partition "
        "passes between "
        "pass pattern noop reinplace inplaceable locality joint fold folding functionalized decompose "
        "redundant canonicalize "
        "optimized ten aten ir constructors overlap reorder profiled seen fallback subgraph");
    static const std::regex word(R"([A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d{4,})");
    const auto isPublic = [](const std::cmatch& found) {
        std::string lower = found.str();
        std::ranges::transform(lower, lower.begin(), [](char letter) { return std::tolower(letter); });
        return lower.size() == 1 || listed.contains(lower) || others.contains(lower);
    };
    constexpr std::size_t longestName = 1000; // The regular expression's stack grows with a word's length.
    return name.size() <= longestName && isIdentifier(name, ":.()-> ") &&
           std::all_of(std::cregex_iterator(name.data(), name.data() + name.size(), word),
                       std::cregex_iterator(), isPublic);
}

bool isInGraphs(std::string_view word) {
    static const Words words = wordsOf(
        // Types.
        "Tensor Tensors Dynamic Float Half BFloat16 Double Char Byte Short Int Long Bool UInt16 UInt32 "
        "UInt64 QInt8 QUInt8 QInt32 ComplexHalf ComplexFloat ComplexDouble Float8_e4m3fn Float8_e5m2 "
        "Undefined SS strides requires_grad device int float bool str string complex number Scalar Device "
        "Stream Generator Layout ScalarType MemoryFormat QScheme NoneType Any List Tuple NamedTuple Dict "
        "Optional Union Future Await RRef Enum Function Capsule Module PlaceholderModule __torch__ list "
        "tuple "
        // Values.
        "None True False inf nan annotate object characters torch cpu cuda meta "
        // The strings that ops take as options.
        "none tanh floor trunc mean sum same valid constant reflect replicate circular zeros nearest linear "
        "bilinear bicubic trilinear "
        // Names that PyTorch gives.
        "self forward training weight bias running_mean running_var num_batches_tracked fallback_function");
    return word.empty() || words.contains(word) || isNumbered(word, "cuda:") || isNumbered(word, "SS_") ||
           isNumbered(word, "___torch_mangle_");
}

bool isInCode(std::string_view word) {
    static const Words words = wordsOf(
        "void bool char short int long float double half signed unsigned const for if else return true false "
        "int8_t uint8_t int16_t int32_t int64_t uint64_t size_t __half __nv_bfloat16 bfloat16 nullptr "
        "threadIdx blockIdx blockDim gridDim NAN POS_INFINITY NEG_INFINITY dtype dims output "
        "Philox rnd rand_seed rand_offset idx lambda operator auto anonymous namespace");
    static const Words prefixes = wordsOf("aten_ prim_ i_flat _flat");
    return word.size() == 1 || words.contains(word) || isNumbered(word, "ss") ||
           (startsWithAny(word, prefixes) && hasOnlyLibraryWords(word)) ||
           word.find_first_not_of("tv_") == std::string::npos;
}

bool isClass(std::string_view path) {
    static const Words packages =
        wordsOf("__torch__.torch.nn.modules. __torch__.torch.ao.nn. __torch__.torch.classes.quantized. "
                "__torch__.torch.classes.rnn. __torch__.torch.classes.xnnpack.");
    return startsWithAny(path, packages);
}

bool isOp(std::string_view name) {
    static const Words libraries =
        wordsOf("aten:: prim:: prims:: quantized:: prepacked:: mkldnn:: onnx:: torchvision:: c10d:: nccl: "
                "torch:: Tensor:: operator:: inductor:: gloo: profiler:: torch::autograd:: torch::jit::");
    if (name == "torch::jit::(anonymous namespace)::DifferentiableGraphBackward" || name == "ConstantChunk" ||
        name == "detach" || name == "CompiledFunction" || name == "CompiledFunctionBackward")
        return true;
    // Autograd numbers its own functions, and a user's have no number.
    const bool isAutograds = name.size() > 1 && name.substr(0, name.size() - 1).ends_with("Backward") &&
                             isNumbered(name.substr(name.size() - 1), "");
    return (isAutograds || startsWithAny(name, libraries)) && hasOnlyLibraryWords(name);
}

bool isCompilersName(std::string_view name) {
    return hasOnlyLibraryWords(name);
}

bool startsAsLibraryKernel(std::string_view name) {
    static const Words prefixes = wordsOf(
        "at:: at_cuda_detail:: c10:: std:: cub:: thrust:: cudnn cublas cutlass nccl pytorch_flash:: fmha_ "
        "xmma_ nvjet_ sm5 sm6 sm7 sm8 sm9 sm10 maxwell_ volta_ turing_ ampere_ hopper_ magma_ Cijk_ miopen "
        "MIOpen implicit_convolve explicit_convolve precomputed_convolve dgrad_ wgrad_ gemv gemmk1 splitK "
        "nchwToNhwc nhwcToNchw fft2d_ winograd triton_poi_ triton_red_ triton_per_ triton_tem_ cpp_fused");
    return startsWithAny(name, prefixes);
}

} // namespace fusescope::reports::public_words
