// What TorchScript cannot do by itself: launch a CUDA graph, and hold CUPTI as another profiler would.
// Also operators that have a kernel for one device only. The checks load this with --load-library.

#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

#include <cstdlib>
#include <dlfcn.h>

namespace {

/// Three kernels, recorded in the first call and replayed in every call.
at::Tensor replay(const at::Tensor& input) {
    static auto& graph = *new at::cuda::CUDAGraph;
    static auto& value = *new at::Tensor;
    if (!value.defined()) {
        value = input.clone();
        value.sin_().cos_().exp_(); // Kernels cannot be loaded while a graph is recorded.
        c10::cuda::device_synchronize();
        const c10::cuda::CUDAStreamGuard side(c10::cuda::getStreamFromPool());
        graph.capture_begin();
        value.sin_().cos_().exp_();
        graph.capture_end();
    }
    graph.replay();
    return value;
}

at::Tensor negate(const at::Tensor& input) {
    return input.neg();
}

void holdCupti() {
    using Callback = void (*)(void*, int, unsigned, const void*);
    const auto subscribe =
        reinterpret_cast<int (*)(void**, Callback, void*)>(dlsym(RTLD_DEFAULT, "cuptiSubscribe"));
    void* handle = nullptr;
    if (subscribe)
        subscribe(
            &handle, [](void*, int, unsigned, const void*) {}, nullptr);
}

} // namespace

TORCH_LIBRARY(gpu_check, library) {
    library.def(torch::schema("replay(Tensor input) -> Tensor", c10::AliasAnalysisKind::CONSERVATIVE),
                replay);
    library.def("on_cpu(Tensor input) -> Tensor");
    library.impl("on_cpu", c10::kCPU, negate);
    library.def("on_gpu(Tensor input) -> Tensor");
    library.impl("on_gpu", c10::kCUDA, negate);
    if (std::getenv("GPU_CHECK_HOLD_CUPTI"))
        holdCupti();
}
