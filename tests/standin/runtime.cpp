// The CUDA runtime's entry points that LibTorch uses. The rest stay with the real library, and fail there.

#include "tests/standin/standin.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unordered_map>
#include <utility>

using namespace standin;

namespace {

thread_local cudaError_t lastError = cudaSuccess;

cudaError_t noted(cudaError_t status) {
    return status == cudaSuccess ? status : lastError = status;
}

template <class T, class Value>
cudaError_t give(T* out, Value value) {
    if (out)
        *out = T(value);
    return cudaSuccess;
}

/// From a kernel's host stub to its mangled name. Filled by LibTorch's static constructors.
std::unordered_map<const void*, const char*>& kernelNames() {
    static auto& names = *new std::unordered_map<const void*, const char*>;
    return names;
}

cudaError_t launchStub(const char* api, const void* stub, dim3 grid, dim3 block, size_t shared,
                       cudaStream_t stream) {
    const Call call(api);
    std::unique_lock lock(bigLock());
    const char* name = kernelNames()[stub];
    lock.unlock();
    return noted(name ? launch(name, grid, block, shared, stream) : cudaErrorInvalidDeviceFunction);
}

cudaError_t copy(void* to, const void* from, size_t bytes, cudaStream_t stream) {
    const auto effect = [=] {
        if (forcedRead() && deviceOf(to) < 0)
            std::memset(to, *forcedRead(), bytes);
        else
            std::memmove(onHost(to), onHost(from), bytes);
    };
    submit(stream, {.kind = Work::Copy, .bytes = bytes, .from = from, .to = to, .effect = effect});
    return cudaSuccess;
}

cudaError_t fill(void* to, int value, size_t bytes, cudaStream_t stream) {
    submit(stream, {.kind = Work::Memset, .bytes = bytes, .to = to, .effect = [=] {
                        std::memset(onHost(to), value, bytes);
                    }});
    return cudaSuccess;
}

struct Configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
};
thread_local Configuration pushed[4];
thread_local int pushes = 0;

void loadValuesOnce() {
    static bool tried = false;
    if (!std::exchange(tried, true) && computesValues() && deviceCount() > 0 &&
        !dlopen(std::getenv("STANDIN_VALUES"), RTLD_NOW))
        std::fprintf(stderr, "stand-in: %s\n", dlerror());
}

} // namespace

struct CUevent_st {
    std::uint64_t time = 0;
    Graph* capture = nullptr;
};

extern "C" {

// What nvcc's generated host code calls.
void** __cudaRegisterFatBinary(void*) {
    static void* handle;
    return &handle;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int) {}
char __cudaInitModule(void**) {
    return 1;
}
void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, int, void*, void*, void*,
                            void*, int*) {
    const std::lock_guard lock(bigLock());
    kernelNames()[stub] = name;
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    pushed[pushes++] = {grid, block, shared, stream};
    return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
    const Configuration& top = pushed[--pushes];
    *grid = top.grid, *block = top.block, *shared = top.shared, *stream = top.stream;
    return cudaSuccess;
}
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
    return give(kernel, stub);
}
cudaError_t __cudaLaunchKernel(cudaKernel_t stub, dim3 grid, dim3 block, void**, size_t shared,
                               cudaStream_t stream) {
    return launchStub("cudaLaunchKernel", stub, grid, block, shared, stream);
}
cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void**, size_t shared,
                             cudaStream_t stream) {
    return launchStub(__func__, stub, grid, block, shared, stream);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* stub, void**) {
    return launchStub(__func__, stub, how->gridDim, how->blockDim, how->dynamicSmemBytes, how->stream);
}
cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) {
    TRACED;
    return cudaSuccess;
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* out, const void*) {
    TRACED;
    *out = {};
    out->maxThreadsPerBlock = 1024;
    out->numRegs = 32;
    out->ptxVersion = out->binaryVersion = properties().major * 10 + properties().minor;
    return cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* out, const void*, int, size_t) {
    TRACED;
    return give(out, 2);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* out, const void*, int, size_t,
                                                                   unsigned) {
    TRACED;
    return give(out, 2);
}

// Devices and errors.
cudaError_t cudaGetLastError() {
    TRACED;
    return stickyError() ? stickyError() : std::exchange(lastError, cudaSuccess);
}
cudaError_t cudaPeekAtLastError() {
    TRACED;
    return stickyError() ? stickyError() : lastError;
}
cudaError_t cudaDriverGetVersion(int* out) {
    return give(out, CUDA_VERSION);
}
cudaError_t cudaRuntimeGetVersion(int* out) {
    return give(out, CUDART_VERSION);
}
cudaError_t cudaGetDeviceCount(int* out) {
    loadValuesOnce();
    *out = deviceCount();
    return *out ? cudaSuccess : noted(cudaErrorNoDevice);
}
cudaError_t cudaGetDevice(int* out) {
    TRACED;
    return deviceCount() ? give(out, currentDevice()) : noted(cudaErrorNoDevice);
}
cudaError_t cudaSetDevice(int device) {
    TRACED;
    if (device < 0 || device >= deviceCount())
        return noted(deviceCount() ? cudaErrorInvalidDevice : cudaErrorNoDevice);
    if (!mayHaveContext())
        return noted(cudaErrorDevicesUnavailable);
    hasContext(currentDevice() = device) = true;
    return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* out, int device) {
    TRACED;
    return device < deviceCount() ? give(out, properties()) : noted(cudaErrorInvalidDevice);
}
cudaError_t cudaDeviceGetAttribute(int* out, cudaDeviceAttr which, int) {
    TRACED;
    return give(out, attribute(which));
}
cudaError_t cudaDeviceCanAccessPeer(int* out, int, int) {
    TRACED;
    return give(out, 0);
}
cudaError_t cudaDeviceSynchronize() {
    TRACED;
    return noted(wait(nullptr));
}
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** out, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult* found) {
    // c10 asks for dozens at once and insists on all of them, though it calls few.
    static const auto unsupported = +[] { return CUDA_ERROR_NOT_SUPPORTED; };
    void* const own = dlsym(RTLD_DEFAULT, name);
    *out = own ? own : reinterpret_cast<void*>(unsupported);
    return give(found, cudaDriverEntryPointSuccess);
}

// Memory.
cudaError_t cudaMalloc(void** out, size_t bytes) {
    TRACED;
    return (*out = allocate(bytes)) ? cudaSuccess : noted(cudaErrorMemoryAllocation);
}
cudaError_t cudaFree(void* address) {
    TRACED;
    release(address);
    return cudaSuccess;
}
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    TRACED;
    *free = freeBytes();
    return give(total, properties().totalGlobalMem);
}
cudaError_t cudaHostAlloc(void** out, size_t bytes, unsigned) {
    TRACED;
    pin(*out = valloc(bytes), bytes);
    return cudaSuccess;
}
cudaError_t cudaFreeHost(void* address) {
    TRACED;
    pin(address, 0);
    std::free(address);
    return cudaSuccess;
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* out, const void* address) {
    TRACED;
    *out = {};
    out->device = deviceOf(address);
    out->type = out->device >= 0    ? cudaMemoryTypeDevice
                : isPinned(address) ? cudaMemoryTypeHost
                                    : cudaMemoryTypeUnregistered;
    return cudaSuccess;
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
    TRACED;
    copy(to, from, bytes, nullptr);
    return noted(wait(nullptr));
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
    TRACED;
    return copy(to, from, bytes, stream);
}
cudaError_t cudaMemcpyPeerAsync(void* to, int, const void* from, int, size_t bytes, cudaStream_t stream) {
    TRACED;
    return copy(to, from, bytes, stream);
}
cudaError_t cudaMemset(void* to, int value, size_t bytes) {
    TRACED;
    return fill(to, value, bytes, nullptr);
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
    TRACED;
    return fill(to, value, bytes, stream);
}

// Streams and events.
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    give(least, 0);
    return give(greatest, -5);
}
cudaError_t cudaStreamCreate(cudaStream_t* out) {
    TRACED;
    return give(out, newStream(0));
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* out, unsigned, int priority) {
    TRACED;
    return give(out, newStream(priority));
}
cudaError_t cudaStreamDestroy(cudaStream_t) {
    TRACED;
    return cudaSuccess;
}
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* out) {
    TRACED;
    return give(out, streamOf(stream).priority);
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    TRACED;
    return noted(wait(&streamOf(stream)));
}
cudaError_t cudaStreamQuery(cudaStream_t stream) {
    TRACED;
    return noted(wait(&streamOf(stream)));
}
cudaError_t cudaEventCreate(cudaEvent_t* out) {
    TRACED;
    return give(out, new CUevent_st);
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* out, unsigned) {
    TRACED;
    return give(out, new CUevent_st);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
    TRACED;
    delete event;
    return cudaSuccess;
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
    TRACED;
    *event = {std::max(now(), streamOf(stream).busyUntil), streamOf(stream).capture};
    return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    TRACED;
    return cudaEventRecordWithFlags(event, stream, 0);
}
cudaError_t cudaEventQuery(cudaEvent_t) {
    TRACED;
    return cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t) {
    TRACED;
    return cudaSuccess;
}
cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
    TRACED;
    return give(ms, (end->time - start->time) / 1e6);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned) {
    TRACED;
    Stream& stream = streamOf(handle);
    if (event->capture && !stream.capture && &stream == &streamOf(nullptr)) {
        event->capture->invalid = true;
        return noted(cudaErrorStreamCaptureImplicit);
    }
    stream.busyUntil = std::max(stream.busyUntil, event->time);
    return cudaSuccess;
}

// Graphs. One stream is captured; others do not join it through events.
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) {
    TRACED;
    return cudaSuccess;
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    TRACED;
    static unsigned graphs = 0;
    if (!stream || streamOf(stream).capture)
        return noted(stream ? cudaErrorIllegalState : cudaErrorStreamCaptureUnsupported);
    streamOf(stream).capture = new Graph{++graphs};
    return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* out) {
    TRACED;
    Graph* graph = std::exchange(streamOf(stream).capture, nullptr);
    *out = nullptr;
    for (std::size_t i = 0; graph && setting("STANDIN_LOG", 0) && i < graph->work.size(); ++i)
        if (graph->work[i].name)
            std::fprintf(stderr, "graph %u holds %s\n", graph->id, graph->work[i].name);
    return !graph           ? noted(cudaErrorIllegalState)
           : graph->invalid ? noted(cudaErrorStreamCaptureInvalidated)
                            : give(out, graph);
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* out) {
    TRACED;
    const Graph* graph = streamOf(stream).capture;
    return give(out, !graph           ? cudaStreamCaptureStatusNone
                     : graph->invalid ? cudaStreamCaptureStatusInvalidated
                                      : cudaStreamCaptureStatusActive);
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* out, const cudaGraphNode_t** nodes,
                                     const cudaGraphEdgeData** edges, size_t* count) {
    TRACED;
    Graph* graph = streamOf(stream).capture;
    give(id, graph ? graph->id : 0), give(out, graph), give(nodes, nullptr), give(edges, nullptr),
        give(count, 0);
    return cudaStreamIsCapturing(stream, status);
}
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t*, size_t* count) {
    TRACED;
    return give(count, reinterpret_cast<Graph*>(graph)->work.size());
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* out, cudaGraph_t graph, unsigned long long) {
    TRACED;
    return give(out, graph);
}
cudaError_t cudaGraphDestroy(cudaGraph_t) {
    TRACED;
    return cudaSuccess;
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t) {
    TRACED;
    return cudaSuccess;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t handle, cudaStream_t stream) {
    TRACED;
    const Graph& graph = *reinterpret_cast<Graph*>(handle);
    for (const Work& work : graph.work)
        submit(stream, work, graph.id);
    return cudaSuccess;
}

} // extern "C"
