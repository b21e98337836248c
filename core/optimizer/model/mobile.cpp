#include "core/optimizer/model/mobile.h"

#include "core/optimizer/graphs/walk.h"
#include "core/optimizer/model/known_value.h"

namespace fusescope::optimizer {

void unpackMobileOps(jit::Graph& graph, const jit::Module& module) {
    static const std::map<std::string_view, const char*> plainOps{
        {"prepacked::linear_clamp_run", "linear"},
        {"prepacked::conv2d_clamp_run", "conv2d"},
        {"prepacked::conv2d_transpose_clamp_run", "conv_transpose2d"}};
    for (jit::Node* node : allNodes(*graph.block())) {
        const auto plain = plainOps.find(node->kind().toQualString());
        const auto packed = plain == plainOps.end() ? std::nullopt : knownValue(*node->input(1), module);
        if (!packed)
            continue;
        // The state is the plain op's arguments after its input, and then the two ends of a clamp.
        std::vector<c10::IValue> state =
            jit::Object(packed->toObject()).run_method("__getstate__").toTupleRef().elements().vec();
        const c10::IValue high = state.back();
        const c10::IValue low = state[state.size() - 2];
        state.resize(state.size() - 2);
        if (plain->second == std::string_view("conv_transpose2d"))
            std::swap(state[5], state[6]); // It takes its groups before its dilation.
        const jit::WithInsertPoint before(node);
        std::vector<jit::NamedValue> arguments{node->input(0)};
        arguments.insert(arguments.end(), state.begin(), state.end());
        jit::Value* result = graph.insert(c10::Symbol::aten(plain->second), arguments);
        if (!low.isNone() || !high.isNone())
            result = graph.insert(c10::aten::clamp, {result, low, high});
        node->output()->replaceAllUsesWith(result);
        node->destroy();
    }
}

} // namespace fusescope::optimizer
