#include "core/run/variant.h"

#include "core/inputs/json.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>

namespace fusescope::run {
namespace {

Change toDtype(std::string_view name, std::string_view summary, const char* python, const char* cpp) {
    return {name,
            summary,
            {.model = concat("for t in (*model.parameters(), *model.buffers()):\n"
                             "    if t.is_floating_point(): t.data = t.data.to(",
                             python, ')'),
             .input = concat("if x.is_floating_point(): x = x.to(", python, ')')},
            concat("for (auto t : model.parameters()) if (t.is_floating_point()) t.set_data(t.to(", cpp,
                   "));\n"
                   "for (auto t : model.buffers()) if (t.is_floating_point()) t.set_data(t.to(",
                   cpp,
                   "));\n"
                   "if (x.is_floating_point()) x = x.to(",
                   cpp, ");")};
}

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

std::ostream& operator<<(std::ostream& out, const PythonLines& lines) {
    std::vector<std::string> parts{lines.model, lines.input, lines.process};
    std::erase(parts, "");
    return out << join(parts, "\n");
}

std::vector<Change> changesFor(std::string_view method, JitNames names) {
    const bool isForward = method.empty() || method == "forward";
    const std::string quoted = inputs::stringLiteral(isForward ? "forward" : method);
    // Freezing drops every method but `forward` and those that it is given.
    const auto python = [&](std::string_view function) {
        return concat("model = ", jitFunction(function, names), "(model.eval()",
                      isForward ? "" : concat(", [", quoted, ']'), ')');
    };
    const auto cpp = [&](std::string_view function) {
        return concat("model.eval();\nmodel = torch::jit::", function, "(model",
                      isForward ? "" : concat(", std::vector<std::string>{", quoted, '}'), ");");
    };
    return {
        {"unoptimized",
         "Op by op, with no passes: the baseline",
         {.process = "torch._C._set_graph_executor_optimize(False)"},
         "torch::jit::setGraphExecutorOptimize(false);"},
        {"default", "The model as it is"},
        {"no-fusion",
         "Every pass but fusion",
         {.process = "torch._C._jit_override_can_fuse_on_gpu(False)"},
         "torch::jit::overrideCanFuseOnGPU(false);"},
        {"dynamic",
         "One kernel for all sizes",
         {.process = jitFunction("set_fusion_strategy", names) + R"(([("DYNAMIC", 20)]))"},
         "torch::jit::FusionStrategy strategy{{torch::jit::FusionBehavior::DYNAMIC, 20}};\n"
         "torch::jit::setFusionStrategy(strategy);"},
        toDtype("fp16", "Weights and inputs in float16", "torch.float16", "torch::kHalf"),
        toDtype("bf16", "Weights and inputs in bfloat16", "torch.bfloat16", "torch::kBFloat16"),
        {"channels-last",
         "4-D weights and inputs with channels innermost",
         {.model = "for t in (*model.parameters(), *model.buffers()):\n"
                   "    if t.dim() == 4: t.data = t.data.contiguous(memory_format=torch.channels_last)",
          .input = "if x.dim() == 4: x = x.contiguous(memory_format=torch.channels_last)"},
         "for (auto t : model.parameters())\n"
         "    if (t.dim() == 4) t.set_data(t.contiguous(torch::MemoryFormat::ChannelsLast));\n"
         "if (x.dim() == 4) x = x.contiguous(torch::MemoryFormat::ChannelsLast);"},
        {"frozen", "Weights and attributes as constants", {python("freeze")}, cpp("freeze")},
        {"functional",
         "Frozen, with in-place ops removed where that is safe",
         {concat(python("freeze"), "\ntorch._C._jit_pass_remove_mutation(",
                 isForward ? "model" : concat("getattr(model, ", quoted, ')'), ".graph)")},
         concat(cpp("freeze"), "\ntorch::jit::RemoveTensorMutation(model.get_method(", quoted,
                ").graph());")},
        {"inference",
         "torch.jit.optimize_for_inference",
         {python("optimize_for_inference")},
         cpp("optimize_for_inference")},
        {"autocast", "Mixed precision in float16"},
        {"tf32",
         "float32 matmuls on tensor cores",
         {.process = R"(torch.set_float32_matmul_precision("high"))"},
         R"(at::globalContext().setFloat32MatmulPrecision("high");)",
         true},
        {.name = "cuda-graph", .summary = "One launch for the whole call", .needsGpu = true},
    };
}

std::span<const Change> allChanges() {
    static const std::vector<Change> changes = changesFor("forward", JitNames::Public);
    return changes;
}

Variant::Variant(std::string_view text) {
    const std::string tidy = text.empty() ? "default" : tidied(text);
    const std::vector<std::string_view> names = split(tidy, '+');
    std::vector<std::string_view> known;
    for (const Change& change : allChanges()) {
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
