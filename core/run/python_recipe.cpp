#include "core/run/python_recipe.h"

#include "core/inputs/json.h"
#include "core/run/overrides.h"
#include "core/support/text.h"

namespace fusescope::run {
namespace {

constexpr auto throughTvm = R"(import tvm
from torch.utils._pytree import tree_leaves, tree_unflatten
from tvm.relax.frontend.torch import from_exported_program
gpus = [t.device.index for t in tree_leaves(program.example_inputs) if getattr(t, "is_cuda", False)]
device = tvm.cuda(gpus[0]) if gpus else tvm.cpu()
target = tvm.target.Target.from_device(device) if gpus else "llvm"
built = tvm.compile(from_exported_program(program), target=target)
main = tvm.relax.VirtualMachine(built, device)["main"]
def model(*args, **kwargs):
    tensors = [t.contiguous() for t in tree_leaves((args, kwargs)) if torch.is_tensor(t)]
    results = [torch.from_dlpack(t) for t in main(*map(tvm.runtime.from_dlpack, tensors))]
    device.sync()
    spec = program.call_spec.out_spec
    return tree_unflatten(results[-spec.num_leaves:], spec)
)";

constexpr auto underAutocast = R"(def forward(model, /, *args, **kwargs):
    with torch.autocast(x.device.type, torch.float16):
        return model(*args, **kwargs)
)";

void addLines(std::string& text, const std::string& lines) {
    text += lines.empty() ? "" : lines + '\n';
}

} // namespace

PythonRecipe::PythonRecipe(const Settings& settings, JitNames names) {
    const Variant variant(settings.variant);
    const std::string& named = variant.compiler();
    if (variant.converts() || named == "eager" || named == "aoti" || named == "tvm")
        compiler = named;
    else if (settings.frontend == "compile")
        compiler = "compile";

    for (const Change& change : changesFor(settings.method, names)) {
        // torch.compile takes dynamic shapes as an argument.
        if (!variant.has(change.name) || (change.name == "dynamic" && compiler == "compile"))
            continue;
        addLines(model, change.python.model);
        addLines(input, change.python.input);
        addLines(process, change.python.process);
        if (change.needsGpu)
            needsGpu = change.name;
    }
    process += configInPython(settings.config);
    if (variant.has("autocast"))
        calling = underAutocast;

    if (compiler == "aoti" || compiler == "tvm")
        exporting = "program = torch.export.export(model, args, kwargs, strict=False)\n";
    if (compiler == "aoti") {
        packaging = "package = torch._inductor.aoti_compile_and_package(program)\n";
        compiling = "model = torch._inductor.aoti_load_package(package)\n";
    } else if (compiler == "tvm") {
        compiling = throughTvm;
    } else if (compiler == "compile") {
        compiling = compileLine(withVariantsOptions(settings)) + '\n';
    } else if (variant.converts()) {
        compiling = concat("model = ", jitFunction(compiler, names),
                           compiler == "trace" ? "(model, args, strict=False)\n" : "(model)\n");
    }
}

std::map<std::string, std::string> PythonRecipe::parts() const {
    return {{"model", model},         {"input", input},         {"process", process},
            {"exporting", exporting}, {"packaging", packaging}, {"compiling", compiling},
            {"calling", calling}};
}

Settings withVariantsOptions(Settings settings) {
    const Variant variant(settings.variant);
    if (variant.compiler() == "reduce-overhead" || variant.compiler() == "max-autotune")
        settings.mode = variant.compiler();
    if (!variant.backend().empty())
        settings.backend = variant.backend();
    if (variant.has("dynamic"))
        settings.dynamic = "true";
    return settings;
}

std::string compileLine(const Settings& settings) {
    std::string text = "model = torch.compile(model";
    if (settings.backend != "inductor")
        text += ", backend=" + inputs::stringLiteral(settings.backend);
    if (settings.mode != "default")
        text += ", mode=" + inputs::stringLiteral(settings.mode);
    if (settings.dynamic == "true" || settings.dynamic == "false")
        text += settings.dynamic == "true" ? ", dynamic=True" : ", dynamic=False";
    return text + (settings.fullGraph ? ", fullgraph=True)" : ")");
}

} // namespace fusescope::run
