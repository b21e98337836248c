#include "core/analysis/recipe.h"

#include "core/analysis/sums/scope.h"
#include "core/inputs/json.h"
#include "core/run/python_recipe.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis {
namespace {

using run::Run;

void add(Recipe& recipe, std::string_view python, std::string_view cpp) {
    recipe.python += concat(python, '\n');
    recipe.cpp += concat(cpp, '\n');
}

/// Defines `step`, which is one timed call of `callee`.
void addStep(const std::string& callee, const std::string& method, bool autocasts, bool isBackward,
             Recipe& recipe) {
    const std::string cpp =
        concat("    auto y = model.get_method(", inputs::stringLiteral(method), ")({x});");
    add(recipe, "def step():", "auto step = [&] {");
    if (autocasts)
        add(recipe, concat("    y = forward(", callee, ", x)"),
            concat("    at::autocast::set_autocast_dtype(x.device().type(), torch::kHalf);\n"
                   "    at::autocast::set_autocast_enabled(x.device().type(), true);\n",
                   cpp,
                   "\n    at::autocast::set_autocast_enabled(x.device().type(), false);\n"
                   "    at::autocast::clear_cache();"));
    else
        add(recipe, concat("    y = ", callee, "(x)"), cpp);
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

/// The start of a TorchScript file's recipe.
Recipe loading(const Run& run, const run::Variant& variant, const std::string& method, run::JitNames names) {
    const bool onGpu = run.device != run::Device::Cpu;
    const std::string file = inputs::stringLiteral(run.name);
    Recipe recipe;
    add(recipe,
        concat("model = ", run::jitFunction("load", names), '(', file,
               onGpu ? R"(, "cuda"))" : R"(, "cpu"))"),
        concat("auto model = torch::jit::load(", file, onGpu ? ", torch::kCUDA);" : ", torch::kCPU);"));
    // Freezing needs the optimizer, so that is turned off last.
    std::vector<run::Change> changes = run::changesFor(method, names);
    std::ranges::stable_partition(changes,
                                  [](const run::Change& change) { return change.name != "unoptimized"; });
    for (const run::Change& change : changes)
        if (variant.has(change.name) && !change.cpp.empty())
            recipe.cpp += change.cpp + '\n';
    return recipe;
}

} // namespace

run::Settings settingsOf(const Run& run) {
    const run::Setup& setup = run.setup;
    run::Settings settings{.method = setup.method,
                           .variant = setup.variant.empty() ? setup.applied : setup.variant,
                           .frontend = run.frontend == run::Frontend::TorchScript ? "" : "compile",
                           .fullGraph = setup.fullGraph,
                           .config = setup.config};
    for (const auto& [field, value] : {std::pair(&settings.backend, setup.backend),
                                       {&settings.mode, setup.mode},
                                       {&settings.dynamic, setup.dynamic}})
        if (!value.empty())
            *field = value;
    return settings;
}

std::string compileLine(const Run& run) {
    return run::compileLine(settingsOf(run));
}

std::vector<const run::Change*> changesOf(const Run& variant) {
    try {
        return run::Variant(variant.setup.variant).changes();
    } catch (const UserError&) {
        return {};
    }
}

Recipe recipeFor(const Run& run) try {
    const run::Settings settings = settingsOf(run);
    const run::Variant variant(settings.variant);
    const run::JitNames names = run::jitNamesOf(run.setup.torch);
    const run::PythonRecipe python(settings, names);
    const bool isFile = python.compiler.empty();
    const bool isScripted = isFile || variant.converts();
    // A function stands in the place of the root module, under its own name.
    const bool isFunction =
        !isScripted && !run.program.modules.empty() && run.program.modules[1].type == settings.method;
    const std::string method = settings.method.empty() || isFunction ? "forward" : settings.method;
    const std::string callee =
        method == "forward" ? "model" : concat("getattr(model, ", inputs::stringLiteral(method), ')');

    Recipe recipe = isFile ? loading(run, variant, method, names) : Recipe();
    if (variant.converts())
        recipe.python += (python.compiler == "trace" ? "args = (x,)\n" : "") + python.compiling;
    recipe.python += concat(isFunction ? "" : python.model, python.input, python.process);
    const bool isBackward = run.setup.backward;
    if (!isBackward && !run.setup.gradMode)
        add(recipe, "torch.set_grad_enabled(False)", "torch::NoGradGuard noGrad;");
    if (!isScripted)
        recipe.python += concat(method == "forward" ? "" : concat("model = ", callee, '\n'),
                                python.exporting.empty() ? "" : "args, kwargs = (x,), {}\n", python.exporting,
                                python.packaging, python.compiling);
    recipe.python += python.calling;

    if (variant.has("autocast") || variant.has("cuda-graph"))
        addStep(isScripted ? callee : "model", method, variant.has("autocast"), isBackward, recipe);
    if (variant.has("cuda-graph"))
        addGraph(run, isBackward, recipe);
    else if (variant.has("autocast"))
        add(recipe, "y = step()", "auto y = step();");
    return {recipe.python, isFile ? recipe.cpp : ""};
} catch (const UserError&) {
    return {};
}

} // namespace fusescope::analysis
