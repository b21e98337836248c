/// Streams run their work at once, on the thread that submits it, unless a CUDA graph is capturing them.
#pragma once

#include "virtual_gpu/api.h"
#include "virtual_gpu/driver/op_notes.h"

#include <cuda_runtime_api.h>

#include <functional>
#include <string>
#include <vector>

namespace fusescope::virtual_gpu {

struct Work {
    /// Values are computed by work of their own, which the timeline does not show.
    enum Kind { Kernel, Copy, Memset, Values } kind = Kernel;
    const char* name = nullptr;
    dim3 grid{0, 0, 0};
    dim3 block{0, 0, 0};
    std::size_t bytes = 0; ///< Copied, set, or of dynamic shared memory.
    const void* from = nullptr;
    const void* to = nullptr;
    cudaMemcpyKind direction = cudaMemcpyDefault;
    std::function<void()> effect;
    std::shared_ptr<OpNote> note;
};

struct Graph {
    unsigned id = 0;
    bool isInvalid = false;
    std::vector<Work> work;
};

struct Stream {
    int device = 0;
    unsigned id = 0;
    int priority = 0;
    std::uint64_t busyUntil = 0;
    Graph* capture = nullptr;
};

int& currentDevice();
bool& hasContext(int device);

Stream* newStream(int priority);
Stream& streamOf(cudaStream_t handle);
/// Ends the capture on every stream that has joined it.
void endCapture(const Graph* graph);
void forgetBusyStreams();

void submit(cudaStream_t stream, Work work, unsigned graph = 0);
/// A kernel with no effect leaves its values to the op that launched it.
cudaError_t launch(cudaStream_t stream, Work kernel);
void callLibrary(cudaStream_t stream, const char* function, bool mayUseTensorCores = false);
cudaError_t copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind direction,
                 cudaStream_t stream);
cudaError_t fill(void* to, int value, std::size_t bytes, cudaStream_t stream);
/// Null waits for the current device.
cudaError_t waitFor(const Stream* only);

/// Keeps a failure for cudaGetLastError, and returns it.
cudaError_t noted(cudaError_t status);

template <class T, class Value>
cudaError_t give(T* out, Value value) {
    if (out != nullptr)
        *out = T(value);
    return cudaSuccess;
}

} // namespace fusescope::virtual_gpu
