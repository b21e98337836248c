/// CPU tensors over the memory behind the virtual GPU's, so that the CPU's kernels can give them values.
#pragma once

#include <ATen/ThreadLocalState.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <functional>

namespace fusescope::virtual_gpu {

using Values = std::vector<c10::IValue>;

/// While it lives, this thread has none of the program's profilers, modes, hooks, autocast or autograd.
class Unobserved {
public:
    Unobserved();

private:
    at::ThreadLocalStateGuard guard_;
};

/// With each tensor in it, at any depth of lists, changed so.
c10::IValue mapTensors(const c10::IValue& value, const std::function<at::Tensor(const at::Tensor&)>& change);
void forEachTensor(const c10::IValue& value, const std::function<void(const at::Tensor&)>& visit);

/// It does not keep the GPU's tensor alive. A device becomes the CPU, and a generator its default one.
c10::IValue onCpu(const c10::IValue& value);

/// Copies results into the outputs of the same size. Others, such as a library's workspace, are left.
void store(const c10::IValue& result, const c10::IValue& output);

/// The stream that PyTorch launches on now.
/// The buffer behind a nested tensor, or any other tensor itself.
at::Tensor memoryOf(const at::Tensor& tensor);

void* currentStream(c10::DeviceIndex device);

} // namespace fusescope::virtual_gpu
