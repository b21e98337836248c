#include "virtual_gpu/values/cpu_form.h"

#include <algorithm>

namespace fusescope::virtual_gpu {
namespace {

bool isNarrow(at::ScalarType type) {
    return at::isReducedFloatingType(type) || type == at::kComplexHalf;
}

at::ScalarType wider(at::ScalarType type) {
    return type == at::kComplexHalf ? at::kComplexFloat : isNarrow(type) ? at::kFloat : type;
}

bool holds(const Values& values, const std::function<bool(at::ScalarType)>& isWanted) {
    bool found = false;
    for (const c10::IValue& value : values)
        forEachTensor(value,
                      [&](const at::Tensor& tensor) { found = found || isWanted(tensor.scalar_type()); });
    return found;
}

/// Factors keep ten bits of each significand. Biases are added in full precision.
at::Tensor roundedToTf32(const at::Tensor& tensor) {
    if (tensor.scalar_type() != at::kFloat || tensor.dim() < 2 || tensor.is_nested())
        return tensor;
    constexpr int dropped = 1 << 13;
    return tensor.view(at::kInt).add(dropped / 2).bitwise_and_(-dropped).view(at::kFloat);
}

bool isProduct(std::string_view op) {
    return op.ends_with("mm") ||
           std::ranges::any_of(std::array{"conv", "attention", "addmm", "_rnn"},
                               [&](const char* word) { return op.find(word) != op.npos; });
}

} // namespace

bool isWritten(const c10::Argument& argument) {
    return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

CpuForm::CpuForm(const c10::OperatorHandle& op, bool isNested)
    : formula_(isNested ? nullptr : formulaFor(op.operator_name())),
      multiplies_(isProduct(op.operator_name().name)) {
    if (!formula_ && op.hasComputedKernelForDispatchKey(isNested ? c10::DispatchKey::NestedTensorCPU
                                                                 : c10::DispatchKey::CPU))
        formula_ = [op](const OpCall& call) {
            Values stack = call.arguments;
            op.callBoxed(stack);
            return stack;
        };
}

Values CpuForm::operator()(const OpCall& call, bool usesTf32) const {
    if (usesTf32) {
        OpCall rounded = call;
        for (std::size_t at = 0; at < call.arguments.size(); ++at)
            if (const c10::Argument& argument = call.schema.arguments()[at];
                !isWritten(argument) && !(at == 0 && !call["beta"].isNone()))
                rounded.arguments[at] = mapTensors(call.arguments[at], roundedToTf32);
        return formula_(rounded);
    }
    // Most CPUs multiply float16 a hundred times more slowly than float32.
    if (multiplies_ && holds(call.arguments, [](at::ScalarType type) { return type == at::kHalf; }))
        return widened(call);
    try {
        return formula_(call);
    } catch (const c10::Error& error) {
        if (!holds(call.arguments, isNarrow) && error.msg().find("not implemented") == std::string::npos)
            throw;
        return widened(call);
    }
}

Values CpuForm::widened(const OpCall& call) const {
    const bool hasFloats =
        holds(call.arguments, [](at::ScalarType type) { return !at::isIntegralType(type, true); });
    OpCall wide = call;
    for (std::size_t at = 0; at < call.arguments.size(); ++at) {
        c10::IValue& argument = wide.arguments[at];
        const std::string& name = call.schema.arguments()[at].name();
        if (name.ends_with("dtype") && argument.isInt())
            argument = wider(argument.toScalarType());
        argument = mapTensors(argument, [&](const at::Tensor& tensor) {
            const bool isOperand = at == 0 || !name.starts_with("ind");
            return tensor.to(!hasFloats && isOperand ? at::kDouble : wider(tensor.scalar_type()));
        });
    }
    Values results = formula_(wide);
    for (std::size_t at = 0; at < call.arguments.size(); ++at)
        // Batch norm updates its running statistics without declaring it.
        if (const c10::Argument& argument = call.schema.arguments()[at];
            isWritten(argument) || argument.name().starts_with("running_"))
            store(wide.arguments[at], call.arguments[at]);
    return results;
}

} // namespace fusescope::virtual_gpu
