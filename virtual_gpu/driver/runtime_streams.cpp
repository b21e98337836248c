// The CUDA runtime's entry points for streams, events and graphs.

#include "virtual_gpu/driver/cupti.h"
#include "virtual_gpu/driver/process.h"

#include <algorithm>
#include <chrono>

using namespace fusescope::virtual_gpu;

struct CUevent_st {
    std::uint64_t time = 0;
    Graph* capture = nullptr;
    unsigned captureId = 0;
};

namespace {

Graph& graphOf(void* handle) {
    return *static_cast<Graph*>(handle);
}

/// The graphs that are being captured. An event may outlive the capture that it was recorded in.
std::vector<unsigned> openCaptures;

} // namespace

// CUDA 13 added an argument, and gave the function its plain name back.
ENTRY(cudaStreamGetCaptureInfo_v2, cudaStream_t stream, cudaStreamCaptureStatus* status,
      unsigned long long* id, cudaGraph_t* out, const cudaGraphNode_t** nodes, size_t* count) {
    Graph* graph = streamOf(stream).capture;
    give(id, graph != nullptr ? graph->id : 0), give(out, graph), give(nodes, nullptr), give(count, 0);
    return cudaStreamIsCapturing(stream, status);
}
#undef cudaStreamGetCaptureInfo
ENTRY(cudaStreamGetCaptureInfo, cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
      cudaGraph_t* out, const cudaGraphNode_t** nodes, const void** edges, size_t* count) {
    give(edges, nullptr);
    return entry_cudaStreamGetCaptureInfo_v2(stream, status, id, out, nodes, count);
}

extern "C" {

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    give(least, 0);
    return give(greatest, -5);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* out, unsigned, int priority) {
    TRACED;
    return give(out, newStream(priority));
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* out, unsigned flags) {
    return cudaStreamCreateWithPriority(out, flags, 0);
}
cudaError_t cudaStreamCreate(cudaStream_t* out) {
    return cudaStreamCreateWithPriority(out, 0, 0);
}
cudaError_t cudaStreamDestroy(cudaStream_t) {
    return cudaSuccess;
}
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* out) {
    return give(out, streamOf(stream).priority);
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    TRACED;
    return waitFor(&streamOf(stream));
}
cudaError_t cudaStreamQuery(cudaStream_t stream) {
    TRACED;
    return waitFor(&streamOf(stream));
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
    submit(stream, {.kind = Work::Values, .effect = [=] { function(data); }});
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* out, unsigned) {
    return give(out, new CUevent_st);
}
cudaError_t cudaEventCreate(cudaEvent_t* out) {
    return cudaEventCreateWithFlags(out, 0);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
    delete event;
    return cudaSuccess;
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t handle, unsigned) {
    TRACED;
    const Stream& stream = streamOf(handle);
    // Values are computed as work is submitted, so a program that times its events gets the CPU's time.
    *event = {static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count()),
              stream.capture, stream.capture != nullptr ? stream.capture->id : 0};
    return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    TRACED;
    return cudaEventRecordWithFlags(event, stream, 0);
}
cudaError_t cudaEventQuery(cudaEvent_t) {
    return cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t) {
    TRACED;
    return cudaSuccess;
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return give(milliseconds, static_cast<double>(static_cast<std::int64_t>(end->time - start->time)) / 1e6);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned) {
    TRACED;
    const std::lock_guard lock(driverLock());
    Stream& stream = streamOf(handle);
    if (stream.capture != nullptr || std::ranges::count(openCaptures, event->captureId) == 0)
        return cudaSuccess;
    if (&stream == &streamOf(nullptr)) {
        event->capture->isInvalid = true;
        return noted(cudaErrorStreamCaptureImplicit);
    }
    stream.capture = event->capture;
    return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) {
    return cudaSuccess;
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
    TRACED;
    const std::lock_guard lock(driverLock());
    static unsigned graphs = 0;
    if (stream == nullptr || streamOf(stream).capture != nullptr)
        return noted(stream != nullptr ? cudaErrorIllegalState : cudaErrorStreamCaptureUnsupported);
    streamOf(stream).capture = new Graph{openCaptures.emplace_back(++graphs)};
    return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* out) {
    TRACED;
    const std::lock_guard lock(driverLock());
    Graph* const graph = streamOf(stream).capture;
    *out = nullptr;
    if (graph == nullptr)
        return noted(cudaErrorIllegalState);
    endCapture(graph);
    std::erase(openCaptures, graph->id);
    return graph->isInvalid ? noted(cudaErrorStreamCaptureInvalidated) : give(out, graph);
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* out) {
    const Graph* graph = streamOf(stream).capture;
    return give(out, graph == nullptr   ? cudaStreamCaptureStatusNone
                     : graph->isInvalid ? cudaStreamCaptureStatusInvalidated
                                        : cudaStreamCaptureStatusActive);
}
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t*, size_t* count) {
    return give(count, graphOf(graph).work.size());
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* out, cudaGraph_t graph, unsigned long long) {
    TRACED;
    return give(out, new Graph(graphOf(graph)));
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* out, cudaGraph_t graph, unsigned long long flags) {
    return cudaGraphInstantiateWithFlags(out, graph, flags);
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    delete &graphOf(graph);
    return cudaSuccess;
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
    delete &graphOf(graph);
    return cudaSuccess;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    TRACED;
    for (const Work& work : graphOf(graph).work)
        submit(stream, work, graphOf(graph).id);
    return cudaSuccess;
}

} // extern "C"
