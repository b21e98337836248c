#include "core/optimizer/executor/settings.h"

#include "core/run/variant.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/runtime/graph_executor.h>

namespace torch::jit {
void overrideCanFuseOnGPU(bool value); // Declared here, since PyTorch 2.7 does not ship its header.
}

namespace fusescope::optimizer {

namespace jit = torch::jit;

int configureExecutor(run::Settings& settings, const Machine& machine) {
    const run::Variant variant(settings.variant);
    for (const run::Change* change : variant.changes())
        if (change->needsGpu && machine.device != run::Device::Cuda)
            throw UserError(concat(change->name, " needs a GPU."));
    if (variant.freezes() && settings.backward)
        throw UserError("A frozen model has no parameters to take gradients of.");
    if (variant.has("no-fusion"))
        jit::overrideCanFuseOnGPU(false);
    if (variant.has("dynamic"))
        settings.strategy = {{.dynamic = true, .depth = 20}};

    jit::FusionStrategy strategy;
    for (const run::StrategyStep& step : settings.strategy)
        strategy.emplace_back(step.dynamic ? jit::FusionBehavior::DYNAMIC : jit::FusionBehavior::STATIC,
                              step.depth);
    if (!strategy.empty())
        jit::setFusionStrategy(strategy);
    settings.strategy.clear();
    int depth = 0;
    for (const auto& [behavior, count] : jit::getFusionStrategy()) {
        settings.strategy.push_back({behavior == jit::FusionBehavior::DYNAMIC, static_cast<int>(count)});
        depth += static_cast<int>(count);
    }
    if (settings.profiledRuns > 0)
        jit::getNumProfiledRuns() = settings.profiledRuns;
    settings.profiledRuns = static_cast<int>(jit::getNumProfiledRuns());
    return depth;
}

} // namespace fusescope::optimizer
