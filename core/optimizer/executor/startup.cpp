#include "core/optimizer/executor/startup.h"

#include "core/codegen/log_tap.h"
#include "core/profiler/clock.h"

#include <ATen/ops/ones.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/runtime/symbolic_script.h>
#include <torch/csrc/jit/runtime/symbolic_shape_registry.h>

namespace fusescope::optimizer {

namespace jit = torch::jit;

std::int64_t startExecutor(bool withGradients) {
    const std::int64_t start = profiler::nowNs();
    // Profiling asks which ops are differentiable, even with gradients off, and that parses every formula.
    jit::hasGradientInfoForSchema(jit::getAllOperatorsFor(c10::aten::sin).front()->schema());
    const c10::AutoGradMode gradMode(withGradients);
    const auto graph = std::make_shared<jit::Graph>();
    jit::Value* input = graph->addInput();
    graph->registerOutput(graph->insert(c10::aten::mul, {graph->insert(c10::aten::sin, {input}), input}));
    jit::GraphExecutor executor(graph, "startup");
    for (std::size_t call = 0; call <= std::min<std::size_t>(jit::getNumProfiledRuns(), 100); ++call) {
        jit::Stack stack{at::ones({2}).set_requires_grad(withGradients)};
        executor.run(stack);
    }
    return profiler::nowNs() - start;
}

std::int64_t startDynamicShapes(int depthLeft) {
    const jit::FusionStrategy strategy = jit::getFusionStrategy();
    auto step = strategy.rbegin();
    for (; step != strategy.rend() && depthLeft > static_cast<int>(step->second); ++step)
        depthLeft -= static_cast<int>(step->second);
    if (step == strategy.rend() || step->first != jit::FusionBehavior::DYNAMIC)
        return 0;
    const std::int64_t start = profiler::nowNs();
    const codegen::LogTap silence;
    jit::shapeComputeGraphForSchema(jit::getAllOperatorsFor(c10::aten::sin).front()->schema());
    return profiler::nowNs() - start;
}

} // namespace fusescope::optimizer
