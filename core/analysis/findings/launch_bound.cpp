#include "core/analysis/findings/rules.h"

#include "core/analysis/gpu_summary.h"
#include "core/support/text.h"

namespace fusescope::analysis::rules {
namespace {

constexpr double waitingShare = 0.3;
constexpr std::int64_t leastKernels = 10;
constexpr std::int64_t shortKernelNs = 20'000;

} // namespace

void launchBound(const Evidence& evidence, Findings& findings) {
    if (!evidence.run.gpuMeasured)
        return;
    const GpuSummary gpu = summarizeGpu(evidence.trace, evidence.steady);
    const double share = static_cast<double>(gpu.waitingForHostNs) /
                         static_cast<double>(std::max<std::int64_t>(gpu.busyNs + gpu.idleNs, 1));
    if (gpu.kernels < leastKernels || share < waitingShare)
        return;
    const std::int64_t mean = gpu.kernelTimeNs / gpu.kernels;
    findings.push_back({
        .code = "launch-bound",
        .title = concat("The GPU waits for the host ", formatShare(share), " of the time"),
        .message = concat("It was busy for ", formatDuration(gpu.busyNs), " and had nothing queued for ",
                          formatDuration(gpu.waitingForHostNs), ". Its ", plural(gpu.kernels, "kernel"),
                          " took ", formatDuration(mean), " on average."),
        .advice =
            mean < shortKernelNs
                ? "Kernels this short cost more to launch than to run: use larger batches, fuse more, or "
                  "replay them as a CUDA graph."
                : "The kernels are long enough, so look at what the host does in the timeline's gaps: "
                  "loading data, Python, or waiting for results.",
        .stakeNs = gpu.waitingForHostNs,
    });
}

} // namespace fusescope::analysis::rules
