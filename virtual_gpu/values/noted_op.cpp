#include "virtual_gpu/values/noted_op.h"

#include "virtual_gpu/api.h"

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include <sstream>

namespace fusescope::virtual_gpu {
namespace {

thread_local NotedOp* innermostNoted = nullptr;
/// A convolution's backward op is not told, and does as the forward ops before it did.
std::atomic<bool> convolutionsUseTf32 = true;

/// As TorchScript prints types. An optimizer's list of hundreds of tensors counts as one that is as large.
void addType(const c10::IValue& value, std::string& types) {
    std::vector<at::Tensor> tensors;
    forEachTensor(value, [&](const at::Tensor& tensor) {
        if (tensor.defined() && tensor.is_cuda() && !tensor.is_nested())
            tensors.push_back(tensor);
    });
    if (tensors.empty())
        return;
    const at::Tensor& first = tensors.front();
    std::ostringstream type;
    type << first.scalar_type() << '(';
    if (value.isTensor()) {
        type << c10::Join(", ", first.sizes());
        if (first.layout() == c10::kStrided && !first.is_contiguous())
            type << ", strides=" << first.strides();
    } else {
        std::int64_t elements = 0;
        for (const at::Tensor& tensor : tensors)
            elements += tensor.numel();
        type << elements;
    }
    types += (types.empty() ? "" : ", ") + type.str() + ')';
}

std::string settingOf(const std::string& name, const c10::IValue& value) {
    if (name == "allow_tf32")
        convolutionsUseTf32 = value.toBool();
    if (name == "custom_mask_type" && value.toInt() != 0)
        return "|is_causal=True";
    if (name == "process_group")
        return "|ranks=" + std::to_string(value.toCustomClass<c10d::ProcessGroup>()->getSize());
    return name == "is_causal" || name == "transposed" || name == "output_mask"
               ? c10::str('|', name, '=', value)
               : "";
}

} // namespace

NotedOp::NotedOp(const c10::OperatorHandle& op, const Values& stack)
    : schema_(op.schema()), stack_(stack),
      arguments_(stack.end() - std::ssize(schema_.arguments()), stack.end()),
      outer_(std::exchange(innermostNoted, this)) {
    fusescope_gpu_enter_op();
}

NotedOp::~NotedOp() {
    const auto text = [](void* data) -> const char* {
        auto& self = *static_cast<NotedOp*>(data);
        try {
            return (self.text_ = self.describe()).c_str();
        } catch (const c10::Error&) { // An extension's argument has a name of ATen's and another type.
            return nullptr;
        }
    };
    fusescope_gpu_leave_op(std::uncaught_exceptions() == exceptions_ ? +text : nullptr, this);
    innermostNoted = outer_;
}

std::string NotedOp::describe() const {
    std::string inputs;
    std::string outputs;
    std::string settings;
    for (std::size_t at = 0; const c10::Argument& argument : schema_.arguments()) {
        const c10::IValue& value = arguments_[at++];
        if (!argument.is_out())
            addType(value, inputs);
        if (isWritten(argument))
            addType(value, outputs);
        settings += settingOf(argument.name(), value);
    }
    for (auto result = stack_.end() - std::ssize(schema_.returns());
         const c10::Argument& declared : schema_.returns())
        if (const c10::IValue& value = *result++; !isWritten(declared))
            addType(value, outputs);
    if (usedTf32_ || (schema_.name().find("convolution") != std::string::npos && convolutionsUseTf32 &&
                      fusescope_gpu_has_tf32()))
        settings += "|tf32=True";
    return schema_.name() + "|input_types=(" + inputs + ")|output_types=(" + outputs + ')' + settings;
}

void NotedOp::noteTf32() {
    innermostNoted->usedTf32_ = true;
}

} // namespace fusescope::virtual_gpu
