// Gives ATen's kernels their values. When an op that launched a kernel returns, the same op is run
// on the CPU, on the memory behind its tensors. An op with no CPU form is left to the op around it.

#include "tests/standin/standin.h"

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu_backward.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/native_batch_norm_backward.h>
#include <ATen/record_function.h>

namespace standin {
namespace {

using Values = std::vector<c10::IValue>;
using Formula = std::function<Values(Values)>;

thread_local int openOps = 0;

struct OpenOp : at::ObserverContext {
    OpenOp() { isOutermost = openOps++ == 0; }
    ~OpenOp() override { --openOps; }
    bool isOutermost;
    std::optional<char> forcedBefore = forcedRead();
    Values inputs;
    std::uint64_t launchesBefore = uncomputedLaunches();
};

c10::IValue onCpu(const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined() && value.toTensor().is_cuda()) {
        const at::Tensor& tensor = value.toTensor();
        return at::from_blob(onHost(tensor.const_data_ptr()), tensor.sizes(), tensor.strides(),
                             at::dtype(tensor.scalar_type()));
    }
    if (value.isList()) {
        c10::impl::GenericList items(value.toList().elementType());
        for (const c10::IValue& item : value.toListRef())
            items.push_back(onCpu(item));
        return items;
    }
    return value.isDevice() ? c10::Device(c10::kCPU) : value.isGenerator() ? c10::IValue() : value;
}

void store(const c10::IValue& result, const c10::IValue& output) {
    if (result.isList() && output.isList())
        for (std::size_t i = 0; i < std::min(result.toListRef().size(), output.toListRef().size()); ++i)
            store(result.toListRef()[i], output.toListRef()[i]);
    if (!result.isTensor() || !output.isTensor())
        return;
    const at::Tensor &from = result.toTensor(), &to = output.toTensor();
    if (from.defined() && to.defined() && from.numel() == to.numel() &&
        from.const_data_ptr() != to.const_data_ptr())
        to.copy_(from.reshape(to.sizes()));
}

/// For ops that exist only on CUDA, and that nothing with a CPU form encloses.
Formula substitute(std::string_view op) {
    const auto convolve = [](const Values& v, int bias) {
        return at::convolution(v[0].toTensor(), v[1].toTensor(), v[bias].toOptional<at::Tensor>(),
                               v[bias + 1].toIntVector(), v[bias + 2].toIntVector(),
                               v[bias + 3].toIntVector(), false, {0, 0}, v[bias + 4].toInt());
    };
    if (op == "aten::cudnn_convolution_relu")
        return [=](const Values& v) { return Values{convolve(v, 2).relu()}; };
    if (op == "aten::cudnn_convolution_add_relu")
        return [=](Values v) {
            return Values{convolve(v, 4).add(v[2].toTensor(), v[3].isNone() ? 1 : v[3].toScalar()).relu()};
        };
    if (op == "aten::_softmax" || op == "aten::_log_softmax") // Only CUDA widens halves on the way.
        return [isLog = op == "aten::_log_softmax"](Values v) {
            const at::Tensor wide = v[2].toBool() ? v[0].toTensor().to(at::kFloat) : v[0].toTensor();
            return Values{isLog ? wide.log_softmax(v[1].toInt()) : wide.softmax(v[1].toInt())};
        };
    if (op == "aten::cudnn_batch_norm_backward")
        return [](Values v) {
            const auto [input, weight, bias] = at::native_batch_norm_backward(
                v[1].toTensor(), v[0].toTensor(), v[2].toTensor(), {}, {}, v[5].toTensor(), v[6].toTensor(),
                true, v[7].toDouble(), {true, true, true});
            return Values{input, weight, bias};
        };
    if (op == "aten::_scaled_dot_product_efficient_attention_backward")
        return [](Values v) {
            const at::Tensor &query = v[1].toTensor(), &key = v[2].toTensor(), &value = v[3].toTensor();
            const auto mask =
                v[4].isTensor() && v[4].toTensor().defined() ? std::optional(v[4].toTensor()) : std::nullopt;
            const auto scale = v[12].toOptional<double>();
            const auto [out, sums] = at::_scaled_dot_product_flash_attention_for_cpu(
                query, key, value, 0, v[11].toBool(), mask, scale);
            const auto [q, k, w] = at::_scaled_dot_product_flash_attention_for_cpu_backward(
                v[0].toTensor(), query, key, value, out, sums, 0, v[11].toBool(), mask, scale);
            return Values{q, k, w};
        };
    return nullptr;
}

/// Whether PyTorch lets the libraries round this op's float32 factors to TF32.
bool takesTf32(std::string_view op) {
    if (properties().major < 8)
        return false;
    if (op == "aten::_convolution" || op == "aten::convolution_backward")
        return at::globalContext().allowTF32CuDNN();
    const bool isProduct =
        op == "aten::mm" || op == "aten::addmm" || op == "aten::bmm" || op == "aten::baddbmm";
    return isProduct && at::globalContext().allowTF32CuBLAS();
}

/// Matrices and images keep ten bits of each significand. Biases are added in full precision.
c10::IValue roundedToTf32(const c10::IValue& value) {
    if (!value.isTensor() || !value.toTensor().defined() || value.toTensor().scalar_type() != at::kFloat ||
        value.toTensor().dim() < 2)
        return value;
    constexpr int dropped = 1 << 13;
    return value.toTensor().view(at::kInt).add(dropped / 2).bitwise_and(-dropped).view(at::kFloat);
}

Formula formulaFor(const at::RecordFunction& function) {
    if (Formula formula = substitute(function.name()))
        return formula;
    const auto op = c10::Dispatcher::singleton().findOp(*function.operator_name());
    const std::string_view text = function.name();
    if (!op || !op->hasComputedKernelForDispatchKey(c10::DispatchKey::CPU) || text.find("cudnn") != text.npos)
        return nullptr;
    return [op, rounds = takesTf32(text)](Values stack) {
        for (std::size_t at = 0; rounds && at < stack.size(); ++at)
            if (!op->schema().arguments()[at].is_out())
                stack[at] = roundedToTf32(stack[at]);
        op->callBoxed(stack);
        return stack;
    };
}

/// Two ops read a kernel's result back before they return. nonzero is told 0, and is resized afterwards.
std::optional<char> earlyResult(std::string_view op, const Values& inputs) {
    if (op == "aten::nonzero")
        return 0;
    if (op != "aten::equal" || !inputs[0].toTensor().is_cuda())
        return std::nullopt;
    const at::DisableRecordFunctionGuard unobserved;
    return onCpu(inputs[0]).toTensor().equal(onCpu(inputs[1]).toTensor());
}

std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& function) {
    if (!function.operator_name())
        return nullptr;
    auto open = std::make_unique<OpenOp>();
    open->inputs.assign(function.inputs().begin(), function.inputs().end());
    if (const auto byte = earlyResult(function.name(), open->inputs))
        forcedRead() = byte;
    return open;
}

void leave(const at::RecordFunction& function, at::ObserverContext* context) {
    if (!context)
        return;
    const auto& open = static_cast<OpenOp&>(*context);
    forcedRead() = open.forcedBefore;
    const Formula formula = uncomputedLaunches() == open.launchesBefore ? nullptr : formulaFor(function);
    if (!formula && open.isOutermost && uncomputedLaunches() != open.launchesBefore)
        std::fprintf(stderr, "stand-in: %s has no value: it has no CPU form\n", function.name());
    if (!formula)
        return;
    uncomputedLaunches() = open.launchesBefore;
    const at::DisableRecordFunctionGuard unobserved;
    Values inputs, outputs;
    for (const c10::IValue& input : open.inputs)
        inputs.push_back(onCpu(input));
    if (function.name() == std::string_view("aten::nonzero") && !function.outputs().empty()) {
        const at::Tensor indices = inputs[0].toTensor().nonzero();
        function.outputs()[0].toTensor().resize_(indices.sizes());
    }
    for (const c10::IValue& output : function.outputs())
        outputs.push_back(onCpu(output));
    afterLastLaunch([=, name = std::string(function.name())] {
        const at::DisableRecordFunctionGuard stillUnobserved;
        try {
            const Values results = formula(inputs);
            for (std::size_t i = 0; i < std::min(results.size(), outputs.size()); ++i)
                store(results[i], outputs[i]);
        } catch (const c10::Error& error) {
            if (const std::string_view text = error.what_without_backtrace();
                text.find("out of range") != text.npos || text.find("out of bounds") != text.npos)
                return failAssertion();
            std::fprintf(stderr, "stand-in: %s has no value: %s\n", name.c_str(),
                         error.what_without_backtrace());
        }
    });
}

const auto registration = at::addGlobalCallback(at::RecordFunctionCallback(enter, leave)
                                                    .needsInputs(true)
                                                    .needsOutputs(true)
                                                    .scopes({at::RecordScope::FUNCTION}));

} // namespace
} // namespace standin
