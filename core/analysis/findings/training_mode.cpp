#include "core/analysis/findings/rules.h"

#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {

void trainingMode(const Evidence& evidence, Findings& findings) {
    const auto& modules = evidence.program.modules;
    // A saved function is wrapped in a PlaceholderModule, whose mode means nothing.
    if (modules.empty() || !modules[1].training || modules[1].type == "PlaceholderModule" ||
        evidence.setting("backward") == "true")
        return;
    const auto affected = std::ranges::count_if(modules, [](const ir::Module& module) {
        return module.training &&
               (module.type.starts_with("Dropout") || module.type.starts_with("BatchNorm"));
    });
    findings.push_back({
        .code = "training-mode",
        .title = "The model was saved in training mode",
        .message =
            affected == 0
                ? "It has no dropout or batch norm modules, but any code that reads self.training takes its "
                  "training path."
                : concat("It has ", plural(affected, "dropout or batch norm module"),
                         " in that mode, so results vary from call to call and those ops do not fuse."),
        .advice = "Call model.eval() before scripting or tracing it for inference.",
    });
}

} // namespace fusescope::analysis::rules
