// For a CPU-only PyTorch, this takes the place of the files that need CUDA's headers: see cmake/Torch.cmake.

#include "core/codegen/nvrtc_compiler.h"
#include "core/optimizer/machine/cuda_graph.h"
#include "core/optimizer/machine/gpu.h"
#include "core/support/error.h"

#include <c10/core/DeviceType.h>

// NNC follows the GPU's rules only if the legacy fuser has a CUDA backend, though it never calls that. So
// this takes the place of LibTorch's answer, and preview works.
namespace torch::jit::fuser {
bool hasFusionBackend(c10::DeviceType /*type*/) {
    return true;
}
} // namespace torch::jit::fuser

namespace fusescope {
namespace {

constexpr auto cpuOnly = "This PyTorch was built without CUDA.";

} // namespace

codegen::NvrtcCompiler::NvrtcCompiler(std::string architecture) : architecture_(std::move(architecture)) {}

ir::KernelBuild codegen::NvrtcCompiler::compile(ir::GroupId group, const std::string& /*source*/) {
    return {.group = group, .architecture = architecture_, .error = cpuOnly};
}

void codegen::NvrtcCompiler::addMachineCode(Table<ir::KernelBuild>& /*builds*/) {}

namespace optimizer {

std::string cudaVersion() {
    return {};
}

std::string driverVersion() {
    return {};
}

std::string whyNoGpu() {
    return "this PyTorch was built without CUDA";
}

void useGpu(Machine& /*machine*/, int /*index*/) {
    throw UserError(cpuOnly);
}

void synchronize(const Machine& /*machine*/) {}

std::int64_t availableGpuMemory() {
    return 0;
}

std::string cuptiPath() {
    return {};
}

std::unique_ptr<profiler::GpuCollector> makeGpuCollector() {
    throw UserError(cpuOnly);
}

struct CudaGraph::State {};

void CudaGraph::prepare(int /*device*/) {
    throw UserError(cpuOnly);
}

CudaGraph::CudaGraph(const std::function<void()>& /*work*/) {
    throw UserError(cpuOnly);
}

CudaGraph::~CudaGraph() = default;

void CudaGraph::replay() {}

} // namespace optimizer
} // namespace fusescope
