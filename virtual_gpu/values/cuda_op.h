#pragma once

#include "virtual_gpu/values/computation.h"
#include "virtual_gpu/values/cpu_form.h"

namespace fusescope::virtual_gpu {

struct OpenOp;

/// Runs one op on the virtual GPU. Its CUDA kernel runs first, for its checks, allocations, strides and
/// launches. If it launched anything itself, its CPU form then fills in the values. Ops that it called in
/// turn have done the same, so most can read a result back halfway. For those that read what their own kernel
/// should have written, the CPU's result also decides the outputs' sizes.
class CudaOp {
public:
    CudaOp(const c10::OperatorHandle& op, bool isNested);

    void run(c10::DispatchKeySet keys, c10::DeviceIndex device, Values& stack) const;

private:
    void runOnCpuAlone(c10::DeviceIndex device, Values& stack) const;
    Computation describe(const Values& arguments, const Values& outputs) const;
    Values aliased(const Values& values) const;

    c10::OperatorHandle op_;
    CpuForm cpuForm_;
    /// cuFFT and cuSOLVER are never entered, and their ops are one library call. Empty for other ops.
    std::string libraryCall_;
    bool isRandom_;
    bool onlyWritesSelf_;
};

} // namespace fusescope::virtual_gpu
