// Python interprets Triton's kernels, under the same rules as an op's values are computed by.

#include "virtual_gpu/values/computation.h"

#include <span>

using namespace fusescope::virtual_gpu;

/// `interpret` returns null, or why the kernel failed. `forget` is called once it cannot be called again.
extern "C" void fusescope_gpu_enqueue_triton(void* stream, c10::TensorImpl** read, std::size_t readCount,
                                             c10::TensorImpl** written, std::size_t writtenCount,
                                             const char* (*interpret)(void*), void (*forget)(void*),
                                             void* launch) {
    const auto tensorOf = [](c10::TensorImpl* tensor) {
        return at::Tensor(
            c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(tensor));
    };
    Computation computation;
    {
        const Unobserved unobserved;
        for (c10::TensorImpl* tensor : std::span(read, readCount))
            computation.reads(tensorOf(tensor));
        for (c10::TensorImpl* tensor : std::span(written, writtenCount))
            computation.writes(tensorOf(tensor));
    }
    const std::shared_ptr<void> kept(launch, forget);
    if (interpret != nullptr)
        computation.compute = [=] {
            if (const char* why = interpret(kept.get()))
                throw std::runtime_error(why);
        };
    std::move(computation).enqueue(stream);
}
