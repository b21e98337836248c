#include "core/optimizer/executor/evaluator.h"

#include "core/optimizer/executor/preview.h"

namespace fusescope::optimizer {
namespace {

bool isNarrow(std::optional<c10::ScalarType> type) {
    return type == at::kHalf || type == at::kBFloat16;
}

std::optional<c10::ScalarType> dtypeOf(const jit::Value& value) {
    const auto type = value.type()->cast<c10::TensorType>();
    return type ? type->scalarType() : std::nullopt;
}

/// With the same strides, since the kernel is specialized for them.
at::Tensor widened(const at::Tensor& tensor) {
    if (!isNarrow(tensor.scalar_type()))
        return tensor;
    std::int64_t extent = 1;
    for (std::int64_t dim = 0; dim < tensor.dim(); ++dim)
        extent += (tensor.size(dim) - 1) * tensor.stride(dim);
    return tensor.as_strided({tensor.numel() == 0 ? 0 : extent}, {1})
        .to(at::kFloat)
        .as_strided(tensor.sizes(), tensor.strides());
}

/// The evaluator lacks half-precision functions. A CUDA kernel also computes in float32 between its loads and
/// its stores.
void widen(jit::Graph& graph) {
    const auto retype = [](at::ArrayRef<jit::Value*> values) {
        for (jit::Value* value : values)
            if (isNarrow(dtypeOf(*value)))
                value->setType(value->type()->expectRef<c10::TensorType>().withScalarType(at::kFloat));
    };
    retype(graph.inputs());
    for (jit::Node* node : graph.nodes()) {
        retype(node->outputs());
        if (node->hasAttribute(c10::attr::value) && node->kindOf(c10::attr::value) == jit::AttributeKind::t)
            node->t_(c10::attr::value, widened(node->t(c10::attr::value)));
    }
}

} // namespace

jit::Operation evaluatorFor(jit::Node& group) {
    const std::shared_ptr<jit::Graph> original = group.g(c10::attr::Subgraph);
    Preview::placeOnHost(*original);
    std::vector<std::optional<c10::ScalarType>> results;
    for (const jit::Value* output : original->outputs())
        results.push_back(dtypeOf(*output));

    const std::shared_ptr<jit::Graph> wide = original->copy();
    widen(*wide);
    jit::Operation kernel = group.g_(c10::attr::Subgraph, wide)->getOperation();
    group.g_(c10::attr::Subgraph, original);
    return [kernel, results, inputs = group.inputs().size()](jit::Stack& stack) mutable {
        for (std::size_t at = stack.size() - inputs; at < stack.size(); ++at)
            if (stack[at].isTensor())
                stack[at] = widened(stack[at].toTensor());
        kernel(stack);
        for (std::size_t at = stack.size() - results.size(); const auto& type : results) {
            if (isNarrow(type))
                stack[at] = stack[at].toTensor().to(*type);
            ++at;
        }
    };
}

} // namespace fusescope::optimizer
