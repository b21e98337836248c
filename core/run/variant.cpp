#include "core/run/variant.h"

#include "core/support/error.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>

namespace fusescope::run {
namespace {

constexpr std::array<Change, 13> everyChange{{
    {"unoptimized", "Op by op, with no passes: the baseline", false,
     "torch._C._set_graph_executor_optimize(False)", "torch::jit::setGraphExecutorOptimize(false);"},
    {"default", "The model as it is", false, "", ""},
    {"no-fusion", "Every pass but fusion", false, "torch._C._jit_override_can_fuse_on_gpu(False)",
     "torch::jit::overrideCanFuseOnGPU(false);"},
    {"dynamic", "One kernel for all sizes", false, "torch.jit.set_fusion_strategy([(\"DYNAMIC\", 20)])",
     "torch::jit::FusionStrategy strategy{{torch::jit::FusionBehavior::DYNAMIC, 20}};\n"
     "torch::jit::setFusionStrategy(strategy);"},
    {"fp16", "Weights and inputs in float16", false, "model, x = model.half(), x.half()",
     "for (auto t : model.parameters()) t.set_data(t.to(torch::kHalf));\n"
     "for (auto t : model.buffers()) if (t.is_floating_point()) t.set_data(t.to(torch::kHalf));\n"
     "x = x.to(torch::kHalf);"},
    {"bf16", "Weights and inputs in bfloat16", false, "model, x = model.to(torch.bfloat16), x.bfloat16()",
     "for (auto t : model.parameters()) t.set_data(t.to(torch::kBFloat16));\n"
     "for (auto t : model.buffers()) if (t.is_floating_point()) t.set_data(t.to(torch::kBFloat16));\n"
     "x = x.to(torch::kBFloat16);"},
    {"channels-last", "4-D weights and inputs with channels innermost", false,
     "model = model.to(memory_format=torch.channels_last)\nx = "
     "x.contiguous(memory_format=torch.channels_last)",
     "for (auto t : model.parameters())\n"
     "    if (t.dim() == 4) t.set_data(t.contiguous(torch::MemoryFormat::ChannelsLast));\n"
     "x = x.contiguous(torch::MemoryFormat::ChannelsLast);"},
    {"frozen", "Weights and attributes as constants", false, "model = torch.jit.freeze(model.eval())",
     "model.eval();\nmodel = torch::jit::freeze(model);"},
    {"functional", "Frozen, with in-place ops removed where that is safe", false,
     "model = torch.jit.freeze(model.eval())\ntorch._C._jit_pass_remove_mutation(model.graph)",
     "model.eval();\nmodel = torch::jit::freeze(model);\n"
     "torch::jit::RemoveTensorMutation(model.get_method(\"forward\").graph());"},
    {"inference", "torch.jit.optimize_for_inference", false,
     "model = torch.jit.optimize_for_inference(model.eval())",
     "model.eval();\nmodel = torch::jit::optimize_for_inference(model);"},
    {"autocast", "Mixed precision in float16", false, "", ""},
    {"tf32", "float32 matrix products on tensor cores", true, "torch.set_float32_matmul_precision(\"high\")",
     "at::globalContext().setFloat32MatmulPrecision(\"high\");"},
    {"cuda-graph", "One launch for the whole call", true, "", ""},
}};

constexpr std::string_view backendPrefix = "backend:";
constexpr std::array<Compiler, 9> everyCompiler{{
    {"eager", "Plain PyTorch: the baseline"},
    {"script", "torch.jit.script"},
    {"trace", "torch.jit.trace"},
    {"compile", "torch.compile"},
    {"reduce-overhead", "torch.compile with CUDA graphs"},
    {"max-autotune", "torch.compile, timing its candidates"},
    {"aoti", "AOTInductor's package"},
    {"tvm", "Apache TVM, if it is installed"},
    {backendPrefix, "torch.compile with the backend that follows"},
}};

/// As typed, but in lower case, with no spaces, and with hyphens for underscores. A backend's name is
/// Python's, and stays.
std::string tidied(std::string_view text) {
    std::string name;
    bool isInBackend = false;
    for (const unsigned char letter : text) {
        isInBackend = name.ends_with(backendPrefix) || (isInBackend && letter != '+');
        if (std::isspace(letter) == 0)
            name += static_cast<char>(isInBackend ? letter : letter == '_' ? '-' : std::tolower(letter));
    }
    return name;
}

} // namespace

std::span<const Change> allChanges() {
    return everyChange;
}

Variant::Variant(std::string_view text) {
    const std::string tidy = text.empty() ? "default" : tidied(text);
    const std::vector<std::string_view> names = split(tidy, '+');
    std::vector<std::string_view> known;
    for (const Change& change : everyChange) {
        known.push_back(change.name);
        if (std::ranges::count(names, change.name) > 0)
            changes_.push_back(&change);
    }
    for (const Compiler& compiler : everyCompiler)
        known.push_back(compiler.name == backendPrefix ? "backend:NAME" : compiler.name);
    for (const std::string_view name : names) {
        if (std::ranges::count(known, name) == 0 &&
            !(name.starts_with(backendPrefix) && name != backendPrefix))
            throw UserError(concat("There is no variant '", name, "'. There are: ", join(known, ", "),
                                   "; and they combine, as in frozen+fp16."));
        if (!has(name))
            readCompiler(name);
    }

    constexpr std::array<std::array<std::string_view, 2>, 6> exclusive{{{"fp16", "bf16"},
                                                                        {"fp16", "autocast"},
                                                                        {"bf16", "autocast"},
                                                                        {"unoptimized", "dynamic"},
                                                                        {"unoptimized", "autocast"},
                                                                        {"no-fusion", "dynamic"}}};
    for (const auto& pair : exclusive)
        if (has(pair[0]) && has(pair[1]))
            throw UserError(concat("The variants ", pair[0], " and ", pair[1], " do not combine."));
}

void Variant::readCompiler(std::string_view name) {
    if (!compiler_.empty())
        throw UserError(concat("The variants ", compiler_, " and ", name, " do not combine."));
    compiler_ = name.substr(0, name.find(':'));
    backend_ = name.substr(std::min(name.size(), compiler_.size() + 1));
    const bool isExported = compiler_ == "aoti" || compiler_ == "tvm";
    for (const char* change : {"dynamic", "autocast"})
        if (has(change) && (isExported || (compiler_ == "eager" && change[0] == 'd')))
            throw UserError(concat("The variants ", compiler_, " and ", change, " do not combine."));
}

std::string Variant::changesInWords() const {
    std::vector<std::string_view> names;
    std::ranges::transform(changes_, std::back_inserter(names), &Change::name);
    return names.empty() ? "default" : join(names, "+");
}

void Variant::requireFits(bool isPython) const {
    if (!isPython && !compiler_.empty())
        throw UserError(
            concat("The variant ", compiler_,
                   " needs the model's Python or a .pt2, and this model is TorchScript already."));
    for (const Change* change : changes_)
        if (constexpr std::array anywhere{"default", "dynamic", "fp16", "bf16", "autocast", "tf32",
                                          "channels-last"};
            isPython && !converts() && std::ranges::count(anywhere, change->name) == 0)
            throw UserError(concat("The variant ", change->name, " is for TorchScript. Write script+",
                                   change->name, '.'));
}

std::span<const Compiler> allCompilers() {
    return everyCompiler;
}

bool Variant::has(std::string_view change) const {
    return std::ranges::count(changes_, change, &Change::name) > 0;
}

std::vector<std::string> parseVariants(std::string_view text) {
    std::vector<std::string> names;
    for (const std::string_view piece : split(text, ',')) {
        if (trim(piece).empty())
            continue;
        const Variant checked(piece);
        names.push_back(tidied(piece));
    }
    if (names.empty())
        throw UserError("Expected variants such as default,frozen,frozen+fp16.");
    return names;
}

} // namespace fusescope::run
