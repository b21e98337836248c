#include "core/analysis/recipe.h"

#include "core/analysis/facts/scope.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace fusescope::analysis {
namespace {

using run::Run;

/// In double quotes, as both Python and C++ read it.
std::string literal(std::string_view text) {
    std::string quoted = "\"";
    for (const unsigned char letter : text)
        quoted += letter < ' ' || letter == '"' || letter == '\\'
                      ? concat('\\', std::oct, std::setfill('0'), std::setw(3), static_cast<int>(letter))
                      : std::string(1, static_cast<char>(letter));
    return quoted + '"';
}

void add(Recipe& recipe, std::string_view python, std::string_view cpp) {
    recipe.python += concat(python, '\n');
    recipe.cpp += concat(cpp, '\n');
}

/// Defines `step`, which is one timed call.
void addStep(const Run& run, bool autocasts, bool isBackward, Recipe& recipe) {
    const std::string method = fact(run, "method");
    const bool isForward = method.empty() || method == "forward";
    const std::string python =
        isForward ? "y = model(x)" : concat("y = getattr(model, ", literal(method), ")(x)");
    const std::string cpp =
        concat("    auto y = model.get_method(", literal(isForward ? "forward" : method), ")({x});");
    add(recipe, "def step():", "auto step = [&] {");
    if (autocasts)
        add(recipe, concat("    with torch.autocast(x.device.type, torch.float16):\n        ", python),
            concat("    at::autocast::set_autocast_dtype(x.device().type(), torch::kHalf);\n"
                   "    at::autocast::set_autocast_enabled(x.device().type(), true);\n",
                   cpp,
                   "\n    at::autocast::set_autocast_enabled(x.device().type(), false);\n"
                   "    at::autocast::clear_cache();"));
    else
        add(recipe, "    " + python, cpp);
    if (isBackward)
        add(recipe, "    y.sum().backward()  # Or your own loss.",
            "    y.toTensor().sum().backward(); // Or your own loss.");
    add(recipe, "    return y", "    return y;\n};");
}

/// The plan must have settled before the graph is recorded, or the graph would hold the unfused kernels.
void addGraph(const Run& run, bool isBackward, Recipe& recipe) {
    run::CallId warmUps = 3;
    for (run::CallId id = 1; id <= run.trace.calls.size(); ++id)
        warmUps = isSteady(run.trace.calls[id]) ? warmUps : std::max(warmUps, id + 1);
    add(recipe,
        concat("side = torch.cuda.Stream()\nside.wait_stream(torch.cuda.current_stream())\n"
               "with torch.cuda.stream(side):\n    for _ in range(",
               warmUps, "):\n        step()"),
        concat(
            "torch::cuda::synchronize();\nc10::cuda::CUDAStreamGuard side(c10::cuda::getStreamFromPool());\n"
            "for (int i = 0; i < ",
            warmUps, "; ++i) step();"));
    if (isBackward)
        add(recipe, "model.zero_grad()", "for (auto t : model.parameters()) t.mutable_grad().reset();");
    const std::string_view use =
        isBackward ? "It overwrites y and the gradients, so do not zero them." : "It overwrites y.";
    add(recipe,
        concat("graph = torch.cuda.CUDAGraph()\nwith torch.cuda.graph(graph, stream=side):\n    y = step()\n"
               "# For each call: x.copy_(new_x); graph.replay()\n# ",
               use),
        concat("at::cuda::CUDAGraph graph;\ngraph.capture_begin();\nauto y = step();\ngraph.capture_end();\n"
               "// For each call: x.copy_(new_x); graph.replay();\n// ",
               use));
}

Recipe recipeInPython(const Run& run) try {
    const run::Variant variant(run.setup.variant);
    const std::string& compiler = variant.compiler();
    std::string text = compiler == "script"  ? "model = torch.jit.script(model)\n"
                       : compiler == "trace" ? "model = torch.jit.trace(model, x)\n"
                                             : "";
    for (const run::Change* change : variant.changes())
        if (!change->python.empty() && (variant.converts() || change->name != "dynamic"))
            text += concat(change->python, '\n');
    if (!run.setup.backward)
        text += "torch.set_grad_enabled(False)\n";
    if (compiler == "aoti")
        text += "package = torch._inductor.aoti_compile_and_package(torch.export.export(model, (x,)))\n"
                "model = torch._inductor.aoti_load_package(package)\n";
    else if (compiler == "tvm")
        text += concat("from tvm.relax.frontend.torch import from_exported_program\n"
                       "built = tvm.compile(from_exported_program(torch.export.export(model, (x,))), target=",
                       run.device == run::Device::Cuda ? "\"cuda\"" : "\"llvm\"",
                       ")\nmain = tvm.relax.VirtualMachine(built, tvm.",
                       run.device == run::Device::Cuda ? "cuda" : "cpu",
                       "())[\"main\"]\ny = torch.from_dlpack(main(tvm.runtime.from_dlpack(x))[0])\n");
    else if (compiler != "eager" && !variant.converts())
        text += compileLine(run) + '\n';
    Recipe recipe{text};
    if (variant.has("autocast") || variant.has("cuda-graph"))
        addStep(run, variant.has("autocast"), run.setup.backward, recipe);
    if (variant.has("cuda-graph"))
        addGraph(run, run.setup.backward, recipe);
    return {spelledFor(run, recipe.python)};
} catch (const UserError&) {
    return {};
}

} // namespace

std::string spelledFor(const Run& run, std::string text) {
    std::pair version{0, 0};
    char dot = 0;
    std::istringstream(fact(run, "torch")) >> version.first >> dot >> version.second;
    if (version <= std::pair(2, 13))
        return text;
    constexpr std::string_view package = "torch.jit.";
    for (const auto& [name, module] : {std::pair("script", "_script."),
                                       {"trace", "_trace."},
                                       {"load", "_serialization."},
                                       {"save", "_serialization."},
                                       {"freeze", "_freeze."},
                                       {"optimize_for_inference", "_freeze."},
                                       {"set_fusion_strategy", "_fuser."}})
        for (std::size_t at = 0; (at = text.find(concat(package, name), at)) != std::string::npos;)
            text.insert(at + package.size(), module);
    return text;
}

std::string compileLine(const Run& run) {
    std::string text = "model = torch.compile(model";
    for (const auto& [key, usual] : {std::pair("backend", "inductor"), {"mode", "default"}})
        if (!fact(run, key).empty() && fact(run, key) != usual)
            text += concat(", ", key, '=', literal(fact(run, key)));
    if (const std::string dynamic = fact(run, "dynamic"); dynamic == "true" || dynamic == "false")
        text += dynamic == "true" ? ", dynamic=True" : ", dynamic=False";
    return text + (fact(run, "fullgraph") == "true" ? ", fullgraph=True)" : ")");
}

std::vector<const run::Change*> changesOf(const Run& variant) {
    try {
        return run::Variant(variant.setup.variant).changes();
    } catch (const UserError&) {
        return {};
    }
}

Recipe recipeFor(const Run& variant) {
    if (variant.frontend != run::Frontend::TorchScript || contains(variant.setup.variant, "script") ||
        contains(variant.setup.variant, "trace"))
        return recipeInPython(variant);
    const bool onGpu = variant.device != run::Device::Cpu;
    Recipe recipe;
    add(recipe,
        concat("model = torch.jit.load(", literal(variant.name), ", ", onGpu ? "\"cuda\"" : "\"cpu\"", ')'),
        concat("auto model = torch::jit::load(", literal(variant.name), ", ",
               onGpu ? "torch::kCUDA" : "torch::kCPU", ");"));
    // Freezing needs the optimizer, so that is turned off last.
    std::vector<const run::Change*> changes = changesOf(variant);
    std::stable_partition(changes.begin(), changes.end(),
                          [](const run::Change* change) { return change->name != "unoptimized"; });
    for (const run::Change* change : changes)
        if (!change->python.empty())
            add(recipe, change->python, change->cpp);

    const bool isBackward = variant.setup.backward;
    if (!isBackward && !variant.setup.gradMode)
        add(recipe, "torch.set_grad_enabled(False)", "torch::NoGradGuard noGrad;");
    const auto has = [&](std::string_view name) {
        return std::ranges::count(changes, name, &run::Change::name) > 0;
    };
    if (has("autocast") || has("cuda-graph"))
        addStep(variant, has("autocast"), isBackward, recipe);
    if (has("cuda-graph"))
        addGraph(variant, isBackward, recipe);
    else if (has("autocast"))
        add(recipe, "y = step()", "auto y = step();");
    return {spelledFor(variant, recipe.python), recipe.cpp};
}

} // namespace fusescope::analysis
