#include "virtual_gpu/values/aliases.h"

#include "virtual_gpu/api.h"

#include <ATen/NestedTensorImpl.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/from_blob.h>

#include <thread>

// From LibTorch's C interface, whose header would need CUDA's.
extern "C" std::int32_t aoti_torch_get_current_cuda_stream(std::int32_t device, void** stream);

namespace fusescope::virtual_gpu {
namespace {

/// Only a new thread has a state that nothing was ever set in.
const at::ThreadLocalState& untouchedState() {
    static const at::ThreadLocalState* const state = [] {
        at::ThreadLocalState* made = nullptr;
        std::thread([&] {
            const at::DisableRecordFunctionGuard unprofiled;
            const at::AutoDispatchBelowADInplaceOrView belowAutograd;
            made = new at::ThreadLocalState;
        }).join();
        return made;
    }();
    return *state;
}

at::Tensor aliasOf(const at::Tensor& tensor) {
    if (!tensor.is_cuda())
        return tensor;
    if (const auto* nested = at::native::get_nested_tensor_impl_or_null(tensor))
        return at::detail::make_tensor<at::native::NestedTensorImpl>(
            aliasOf(memoryOf(tensor)), nested->get_nested_sizes(), nested->get_nested_strides(),
            nested->get_storage_offsets());
    at::Tensor alias = at::from_blob(fusescope_gpu_contents(tensor.const_data_ptr()), tensor.sizes(),
                                     tensor.strides(), at::dtype(tensor.scalar_type()));
    alias._set_conj(tensor.is_conj());
    alias._set_neg(tensor.is_neg());
    return alias;
}

} // namespace

at::Tensor memoryOf(const at::Tensor& tensor) {
    const auto* nested = at::native::get_nested_tensor_impl_or_null(tensor);
    return nested != nullptr ? nested->get_unsafe_storage_as_tensor() : tensor;
}

Unobserved::Unobserved() : guard_(untouchedState()) {}

c10::IValue mapTensors(const c10::IValue& value, const std::function<at::Tensor(const at::Tensor&)>& change) {
    if (value.isTensor() && value.toTensor().defined())
        return change(value.toTensor());
    if (!value.isList() || value.isIntList())
        return value;
    c10::impl::GenericList items(value.toList().elementType());
    for (const c10::IValue& item : value.toListRef())
        items.push_back(mapTensors(item, change));
    return items;
}

void forEachTensor(const c10::IValue& value, const std::function<void(const at::Tensor&)>& visit) {
    if (value.isTensor() && value.toTensor().defined())
        visit(value.toTensor());
    if (value.isList())
        for (const c10::IValue& item : value.toListRef())
            forEachTensor(item, visit);
}

c10::IValue onCpu(const c10::IValue& value) {
    if (value.isDevice())
        return c10::Device(c10::kCPU);
    return value.isGenerator() ? c10::IValue() : mapTensors(value, aliasOf);
}

void store(const c10::IValue& result, const c10::IValue& output) {
    if (result.isList() && output.isList())
        for (std::size_t at = 0; at < std::min(result.toListRef().size(), output.toListRef().size()); ++at)
            store(result.toListRef()[at], output.toListRef()[at]);
    if (!result.isTensor() || !output.isTensor())
        return;
    const at::Tensor& from = result.toTensor();
    const at::Tensor& to = output.toTensor();
    if (from.defined() && to.defined() && to.is_nested()) {
        const std::vector<at::Tensor> parts = from.unbind();
        const std::vector<at::Tensor> places = to.unbind();
        for (std::size_t at = 0; at < std::min(parts.size(), places.size()); ++at)
            store(parts[at], places[at]);
    } else if (from.defined() && to.defined() && from.numel() == to.numel() &&
               from.const_data_ptr() != to.const_data_ptr())
        to.copy_(from.sizes() == to.sizes() ? from : from.reshape(to.sizes()));
}

void* currentStream(c10::DeviceIndex device) {
    void* stream = nullptr;
    aoti_torch_get_current_cuda_stream(device, &stream);
    return stream;
}

} // namespace fusescope::virtual_gpu
