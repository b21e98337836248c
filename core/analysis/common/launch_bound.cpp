#include "core/analysis/common/rules.h"

#include "core/analysis/facts/gpu_summary.h"
#include "core/support/median.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

constexpr double waitingShare = 0.3;
constexpr std::int64_t leastKernels = 10;
constexpr std::int64_t shortKernelNs = 20'000;

/// 0 for a device with too few kernels to judge by.
double shareWaiting(const GpuTime& gpu) {
    return gpu.kernels < leastKernels
               ? 0
               : static_cast<double>(gpu.waitingForHostNs) /
                     static_cast<double>(std::max<std::int64_t>(gpu.busyNs + gpu.idleNs, 1));
}

} // namespace

void launchBound(const Evidence& evidence, Findings& findings) {
    if (!evidence.run.gpuMeasured)
        return;
    const auto devices = summarizeGpu(evidence.trace, evidence.steady).devices;
    const auto worst =
        std::ranges::max_element(devices, {}, [](const auto& each) { return shareWaiting(each.second); });
    if (worst == devices.end() || shareWaiting(worst->second) < waitingShare)
        return;
    const GpuTime& gpu = worst->second;
    std::vector<std::int64_t> times;
    for (const run::Event& event : evidence.trace.events)
        if (event.kind == run::EventKind::Kernel && evidence.steady.holds(event) &&
            (devices.size() == 1 || evidence.trace.tracks[event.track].owner == worst->first))
            times.push_back(event.durationNs());
    const std::int64_t typical = median(std::move(times));
    findings.push_back({
        .code = "launch-bound",
        .title = concat(devices.size() > 1 ? concat("GPU ", worst->first) : "The GPU", " waits for the host ",
                        formatShare(shareWaiting(gpu)), " of the time"),
        .message = concat("It was busy for ", formatDuration(gpu.busyNs), " and had nothing queued for ",
                          formatDuration(gpu.waitingForHostNs), ". Its ", plural(gpu.kernels, "kernel"),
                          " took a median of ", formatDuration(typical), '.'),
        .advice =
            typical < shortKernelNs
                ? "Kernels this short cost more to launch than to run: use larger batches, fuse more, or "
                  "replay them as a CUDA graph."
                : "The kernels are long enough, so look at what the host does in the timeline's gaps: "
                  "loading data, Python, or waiting for results.",
        .stakeNs = gpu.waitingForHostNs,
    });
}

} // namespace fusescope::analysis::rules
