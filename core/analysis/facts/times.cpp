#include "core/analysis/facts/times.h"

namespace fusescope::analysis {

using run::Device;

std::string timesLabel(const run::Run& run) {
    if (run.origin == run::Origin::Snapshot)
        return "Memory snapshot";
    if (run.origin == run::Origin::FlightRecorder)
        return "Flight recorder";
    if (run.isText())
        return "From text: no times";
    if (!run.hasRun() && run.trace.events.empty())
        return run.failedNode                         ? "No call finished: no times"
               : run.outcome == run::Outcome::Running ? "No times yet"
                                                      : "Not run: no times";
    if (run.gpuMeasured) {
        const std::string gpu = run::fact(run, "gpu");
        return gpu.empty() ? "GPU times" : "GPU times: " + gpu;
    }
    if (run.isVirtual())
        return "CPU times; " + run.trace.gpus[1].name + " is not timed";
    return run.device == Device::Preview ? "CPU times (preview)" : "CPU times";
}

std::string timesExplanation(const run::Run& run) {
    if (run.origin == run::Origin::Snapshot)
        return "A snapshot has allocations and their stacks, and no times of ops or kernels.";
    if (run.origin == run::Origin::FlightRecorder)
        return "A flight recorder's dump has a rank's last collectives, and no times of ops or kernels.";
    if (run.isText())
        return "This was read from text, which holds no calls or times.";
    if (!run.hasRun() && run.trace.events.empty())
        return run.outcome == run::Outcome::Running ? "Times appear when the run ends."
                                                    : "No call has finished, so nothing was measured.";
    if (run.isVirtual())
        return "PyTorch's own CUDA backend ran on a virtual GPU, whose kernels are not timed. A time with ~ "
               "is an "
               "estimate from their shapes. The times of calls and ops are this CPU's, and say nothing of a "
               "GPU's "
               "speed. Only a GPU knows what autotuning picks, and which kernels cuBLAS and cuDNN launch.";
    if (run.isCompiled() && run.device == Device::Preview)
        return "Plans, groups and Triton kernels are what Inductor makes for the GPU, but the model ran on "
               "the CPU op by op. "
               "Every time shown is a CPU time, and says nothing of what fusion gains. Only a GPU knows "
               "which of a "
               "kernel's candidates autotuning picks, what padding pays, and what CUDA graphs and libraries "
               "do.";
    if (run.isCompiled() && run.device == Device::Cpu)
        return "The model ran on the CPU, in the C++ kernels that Inductor compiled for it. Choose the "
               "preview device to see the GPU's plan.";
    if (run.device == Device::Preview)
        return "Groups, guards and CUDA source are the GPU's plan, but the model ran on the CPU with each "
               "group op by op. Every time shown is a CPU time, and says nothing of what fusion gains. "
               "Library kernels and tensor cores are known only on a GPU.";
    if (run.frontend == run::Frontend::Eager && run.device == Device::Cpu)
        return "The program ran on the CPU, op by op.";
    if (run.device == Device::Cpu)
        return "The model ran on the CPU with the CPU's plan. PyTorch's stock builds fuse nothing there; "
               "choose the preview device to see the GPU's plan.";
    if (run.isImported())
        return "These times were measured by the profiler that wrote the trace.";
    return run.gpuMeasured ? "Kernels, copies and memsets were timed on the GPU by CUPTI; nodes and ops "
                             "on the host."
                           : "The model ran on a GPU, but only the host's times were recorded.";
}

} // namespace fusescope::analysis
