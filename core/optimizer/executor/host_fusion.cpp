#include "core/optimizer/executor/host_fusion.h"

#include "core/codegen/host_kernel.h"
#include "core/optimizer/model/preview.h"

#include <torch/csrc/jit/tensorexpr/eval.h>

namespace fusescope::optimizer {
namespace {

namespace nnc = jit::tensorexpr;

constexpr auto cpuBackend = "simple_ir_eval";

/// Stands in for NNC's CPU backend, so that NNC allocates the outputs and orders the arguments as it does for
/// a GPU.
class CompiledBackend : public nnc::CodeGen {
public:
    /// For the next one that NNC constructs.
    static inline std::optional<codegen::HostKernel> next;

    using CodeGen::CodeGen;

    void call(const std::vector<CallArg>& arguments) override {
        std::vector<void*> addresses;
        for (const CallArg& argument : arguments)
            addresses.push_back(argument.data());
        call_raw(addresses);
    }
    void call_raw(const std::vector<void*>& addresses) override { kernel_.launch(addresses); }

private:
    codegen::HostKernel kernel_ = next.value();
};

jit::Operation operationOn(jit::Node& node, const std::shared_ptr<jit::Graph>& subgraph) {
    const std::shared_ptr<jit::Graph> original = node.g(c10::attr::Subgraph);
    jit::Operation operation = node.g_(c10::attr::Subgraph, subgraph)->getOperation();
    node.g_(c10::attr::Subgraph, original);
    return operation;
}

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

jit::Operation evaluatorFor(jit::Node& node, const std::shared_ptr<jit::Graph>& subgraph) {
    std::vector<std::optional<c10::ScalarType>> results;
    for (const jit::Value* output : subgraph->outputs())
        results.push_back(dtypeOf(*output));
    widen(*subgraph);
    const nnc::RegisterCodeGen<nnc::SimpleIREvaluator> registered(cpuBackend);
    jit::Operation kernel = operationOn(node, subgraph);
    return [kernel, results, inputs = node.inputs().size()](jit::Stack& stack) mutable {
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

} // namespace

jit::Operation fusedOnHost(jit::Node& node, const ir::Group& group) {
    Preview::placeOnHost(*node.g(c10::attr::Subgraph));
    const std::shared_ptr<jit::Graph> subgraph = node.g(c10::attr::Subgraph)->copy(); // NNC rewrites it.
    CompiledBackend::next = codegen::HostKernel::compile(group);
    if (!CompiledBackend::next)
        return evaluatorFor(node, subgraph);
    const nnc::RegisterCodeGen<CompiledBackend> registered(cpuBackend);
    return operationOn(node, subgraph);
}

} // namespace fusescope::optimizer
