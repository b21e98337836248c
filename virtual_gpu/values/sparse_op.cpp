#include "virtual_gpu/values/sparse_op.h"

#include "virtual_gpu/api.h"
#include "virtual_gpu/values/cpu_form.h"

#include <c10/util/ScopeExit.h>

namespace fusescope::virtual_gpu {

void runSparse(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::DeviceIndex device,
               Values& stack) {
    const c10::FunctionSchema& schema = op.schema();
    const Values arguments(stack.end() - std::ssize(schema.arguments()), stack.end());
    const std::size_t below = stack.size() - arguments.size();
    OpenOp*& innermost = *fusescope_gpu_open_op();
    OpenOp open;
    try {
        const auto close =
            c10::make_scope_exit([&, outer = std::exchange(innermost, &open)] { innermost = outer; });
        op.redispatchBoxed(keys, &stack);
        if (!open.isBehind)
            return;
    } catch (const c10::Error& error) {
        const bool needsLibrary = error.msg().find("cusparse") != std::string::npos;
        if (!needsLibrary && !open.hasRead)
            throw;
        if (needsLibrary)
            fusescope_gpu_call_library(currentStream(device), ("cuSPARSE " + schema.name()).c_str());
    }

    const Unobserved unobserved;
    Values copies;
    for (const c10::IValue& argument : arguments)
        copies.push_back(mapTensors(argument, [](const at::Tensor& tensor) { return tensor.cpu(); }));
    Values results = copies;
    op.callBoxed(results);
    stack.resize(below);
    for (std::size_t at = 0; at < arguments.size(); ++at)
        if (isWritten(schema.arguments()[at]) && arguments[at].isTensor()) {
            const at::Tensor& target = arguments[at].toTensor();
            const at::Tensor& result = copies[at].toTensor();
            stack.emplace_back((target.is_sparse() ? target : target.resize_as_(result)).copy_(result));
        }
    for (std::size_t at = stack.size() - below; at < results.size(); ++at)
        stack.push_back(mapTensors(results[at], [&](const at::Tensor& tensor) {
            return tensor.to(c10::Device(c10::kCUDA, device));
        }));
}

} // namespace fusescope::virtual_gpu
