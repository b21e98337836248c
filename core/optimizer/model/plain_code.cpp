#include "core/optimizer/model/plain_code.h"

#include "core/optimizer/graphs/walk.h"
#include "core/optimizer/model/preview.h"

#include <torch/csrc/jit/ir/alias_analysis.h>
#include <torch/csrc/jit/runtime/graph_executor.h>

namespace fusescope::optimizer {
namespace {

bool mayChangeState(const std::shared_ptr<jit::Graph>& graph) {
    const jit::AliasDb aliases(graph);
    return std::ranges::any_of(allNodes(*graph->block()), [&](const jit::Node* node) {
        return node->kind() == c10::prim::SetAttr || node->kind() == c10::prim::CallMethod ||
               (node->kind() == c10::prim::GetAttr && aliases.hasWriters(node->output()));
    });
}

/// A call through an interface reaches a method's own executor. A function keeps the graph that it first
/// prepared, so that must happen with optimization on, or the real calls would get another plan.
void prepareInterfaceCalls(const Model& model, jit::Graph& graph) {
    std::set<std::string> called;
    forEachNode(*graph.block(), [&](const jit::Node& node) {
        if (node.kind() == c10::prim::CallMethod)
            called.insert(node.s(c10::attr::name));
    });
    for (const std::string& name : called)
        for (const auto& module : model.module().named_modules())
            if (auto method = module.value.find_method(name); method && !module.name.empty())
                method->get_executor();
}

} // namespace

PlainCode::PlainCode(const Model& model, const std::shared_ptr<jit::Graph>& graph)
    : isStateful_(mayChangeState(graph)) {
    prepareInterfaceCalls(model, *graph);
    if (model.device().is_cpu())
        Preview::placeOnHost(*graph);
    code_ = jit::Code(graph, "plain");
}

void PlainCode::run(jit::Stack& stack) const {
    const jit::GraphOptimizerEnabledGuard unprofiled(false);
    jit::InterpreterState(code_).run(stack);
}

} // namespace fusescope::optimizer
