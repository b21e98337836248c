#include "core/run/run.h"
#include "core/support/text.h"

namespace fusescope::run {

std::string Check::inWords() const {
    return concat(compared, " against ",
                  against == Against::Eager         ? "eager PyTorch"
                  : against == Against::Unoptimized ? "an unoptimized run"
                                                    : file,
                  ways.empty() ? "" : ", with ", join(ways, " and "));
}

void showInEnvironment(Run& run) {
    const Setup& setup = run.setup;
    const auto show = [&](const char* key, const std::string& value) {
        if (value.empty())
            run.environment.erase(key);
        else
            run.environment[key] = value;
    };
    const auto word = [](bool applies, bool value) { return !applies ? "" : value ? "true" : "false"; };
    const bool isCapture = run.origin == Origin::Capture && !setup.torch.empty();
    const bool isScriptCapture = isCapture && run.frontend == Frontend::TorchScript;
    show("rank", run.rank >= 0 ? concat(run.rank) : "");
    show("torch", setup.torch);
    show("python", setup.python);
    show("model_path", setup.modelPath);
    show("model_entry", setup.modelEntry);
    show("model_hash", setup.modelHash);
    show("method", setup.method);
    show("libraries", join(setup.libraries, ":"));
    show("traffic", join(setup.traffic, "\n"));
    show("seed", isCapture ? concat(static_cast<std::uint64_t>(setup.seed)) : "");
    show("backward", word(isCapture, setup.backward));
    show("grad_mode", setup.gradMode ? "On, because the model takes gradients itself" : "");
    show("variant", setup.applied);
    show("converted_by", setup.convertedBy);
    show("strategy", setup.strategy);
    show("profiled_runs", isScriptCapture ? concat(setup.profiledRuns) : "");
    show("recorded", !isScriptCapture ? "" : setup.nodesOnly ? "nodes" : "nodes and ops");
    show("executor", !isScriptCapture ? "" : setup.bailouts ? "bailout" : "profiling");
    show("traced", word(isScriptCapture, setup.traced));
    show("backend", setup.backend);
    show("mode", setup.mode);
    show("dynamic", setup.dynamic);
    show("fullgraph", word(!setup.backend.empty(), setup.fullGraph));
    show("config", join(setup.config, " "));
    show("compiler", setup.compiler);
    show("virtual_gpu", setup.virtualGpu);
    show("values", setup.noValues ? "none" : "");
    show("verify", setup.asksToVerify ? "asked" : "");
    for (const Check& check : run.checks)
        show(check.against == Check::Against::File ? "expected" : "verified", check.inWords());
}

} // namespace fusescope::run
