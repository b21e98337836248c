#include "core/optimizer/machine/cuda_graph.h"

#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

namespace fusescope::optimizer {

struct CudaGraph::State {
    at::cuda::CUDAGraph graph;
};

void CudaGraph::prepare(int device) {
    c10::cuda::device_synchronize();
    c10::cuda::setCurrentCUDAStream(
        c10::cuda::getStreamFromPool(false, static_cast<c10::DeviceIndex>(device)));
}

CudaGraph::CudaGraph(const std::function<void()>& work) : state_(std::make_unique<State>()) {
    c10::cuda::device_synchronize();
    state_->graph.capture_begin();
    work();
    state_->graph.capture_end();
}

CudaGraph::~CudaGraph() = default;

void CudaGraph::replay() {
    state_->graph.replay();
}

} // namespace fusescope::optimizer
