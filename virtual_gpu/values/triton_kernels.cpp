// Python interprets Triton's kernels, under the same rules as an op's values are computed by.

#include "virtual_gpu/values/computation.h"

#include <mutex>
#include <span>

using namespace fusescope::virtual_gpu;

namespace {

/// Python asks for these. Calling it would not do, since a CUDA graph may be destroyed while Python shuts
/// down.
struct FinishedLaunches {
    std::mutex mutex;
    std::vector<void*> launches;
};

FinishedLaunches& finishedLaunches() {
    static FinishedLaunches& finished = *new FinishedLaunches;
    return finished;
}

void noteFinished(void* launch) {
    const std::lock_guard lock(finishedLaunches().mutex);
    finishedLaunches().launches.push_back(launch);
}

} // namespace

/// A launch that cannot be interpreted again, or null.
extern "C" void* fusescope_gpu_take_finished_triton() {
    auto& [mutex, launches] = finishedLaunches();
    const std::lock_guard lock(mutex);
    if (launches.empty())
        return nullptr;
    void* const launch = launches.back();
    launches.pop_back();
    return launch;
}

/// `interpret` returns null, or why the kernel failed.
extern "C" void fusescope_gpu_enqueue_triton(void* stream, c10::TensorImpl** read, std::size_t readCount,
                                             c10::TensorImpl** written, std::size_t writtenCount,
                                             const char* (*interpret)(void*), void* launch) {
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
    const std::shared_ptr<void> kept(launch, noteFinished);
    if (interpret != nullptr)
        computation.compute = [=] {
            if (const char* why = interpret(kept.get()))
                throw std::runtime_error(why);
        };
    std::move(computation).enqueue(stream);
}
