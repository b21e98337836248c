#include "virtual_gpu/values/computation.h"

#include "virtual_gpu/api.h"

#include <ATen/EmptyTensor.h>

#include <algorithm>

namespace fusescope::virtual_gpu {
namespace {

bool isLarge(const at::Tensor& tensor) {
    return fusescope_gpu_is_hollow(tensor.nbytes());
}

std::string firstLineOf(const std::exception& error) {
    const auto* own = dynamic_cast<const c10::Error*>(&error);
    const std::string text = own != nullptr ? own->what_without_backtrace() : error.what();
    return text.substr(0, text.find('\n'));
}

} // namespace

void Computation::add(const c10::IValue& value, std::vector<Memory>& to) {
    forEachTensor(value, [&](const at::Tensor& given) {
        if (const at::Tensor tensor = memoryOf(given); tensor.is_cuda() && tensor.numel() > 0)
            to.push_back(
                {tensor.const_data_ptr(),
                 at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize()),
                 onCpu(tensor).toTensor()});
    });
}

void Computation::reads(const c10::IValue& value) {
    if (!fusescope_gpu_computes_all())
        add(value, reads_);
}

void Computation::writes(const c10::IValue& value) {
    if (!fusescope_gpu_computes_all())
        add(value, writes_);
}

bool Computation::touchesLargeTensor() const {
    return std::ranges::any_of(reads_, isLarge, &Memory::alias) ||
           std::ranges::any_of(writes_, isLarge, &Memory::alias);
}

/// What is changed in place keeps its value, so that a flag such as GradScaler's stays down.
void Computation::fillHarmlessly() const {
    for (const Memory& memory : writes_) {
        const at::Tensor& result = memory.alias;
        if (!isLarge(result) && std::ranges::count(reads_, memory.address, &Memory::address) == 0)
            result.fill_(result.is_floating_point() || (result.scalar_type() == at::kBool && unknownTruth));
    }
}

bool Computation::run() const {
    const Unobserved unobserved;
    const bool isSkipped = !compute || touchesLargeTensor();
    const bool isUnknown = isSkipped || isGuess || std::ranges::any_of(reads_, [](const Memory& memory) {
                               return fusescope_gpu_is_unknown(memory.address, memory.extent);
                           });
    try {
        isSkipped ? fillHarmlessly() : compute();
    } catch (const std::exception& error) {
        // An index or a probability that was made up is no fault of the program's.
        isUnknown ? fillHarmlessly() : fusescope_gpu_fail(firstLineOf(error).c_str());
    }
    for (const Memory& memory : writes_)
        if (isUnknown || memory.extent == memory.alias.nbytes())
            fusescope_gpu_set_unknown(memory.address, memory.extent, isUnknown);
    return !isUnknown;
}

void Computation::enqueue(void* stream) && {
    const Effect effect{[](void* self) { static_cast<Computation*>(self)->run(); },
                        [](void* self) { delete static_cast<Computation*>(self); },
                        new Computation(std::move(*this))};
    fusescope_gpu_enqueue(stream, &effect);
}

} // namespace fusescope::virtual_gpu
