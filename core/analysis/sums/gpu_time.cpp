#include "core/analysis/sums/gpu_time.h"

namespace fusescope::analysis {

std::int64_t GpuTimeMeter::Busy::add(const Seen& work, const Scope& scope) {
    const run::Event& event = work.event;
    if (event.kind == run::EventKind::Kernel) {
        ++time.kernels;
        time.kernelTimeNs += scope.timeOf(event);
        time.attributed += work.op != nullptr ? 1 : 0;
    } else {
        ++(event.kind == run::EventKind::Memcpy ? time.memcpys : time.memsets);
    }
    const std::int64_t start = std::max(event.start, scope.from);
    const std::int64_t end = std::min(event.end, scope.to);
    const std::int64_t busyUntil = until.value_or(start);
    const Id own = scope.steps.empty() ? event.call : work.step;
    if (start > busyUntil && (scope.isOfWholeTrace() || own == turn)) {
        const std::int64_t launched = work.launch() != nullptr ? work.launch()->event.end : scope.from;
        time.idleNs += start - busyUntil;
        time.waitingForHostNs += std::clamp(launched, busyUntil, start) - busyUntil;
    }
    if (end >= busyUntil) {
        time.busyNs += end - std::max(start, busyUntil);
        until = end;
        turn = own;
    }
    return std::max<std::int64_t>(start - busyUntil, 0);
}

std::int64_t GpuTimeMeter::add(const Seen& work, const Scope& scope) {
    Device& device = devices_.try_emplace(run::ownerOf(trace_, work.event.track), trace_).first->second;
    device.busy.add(work, scope);
    if (work.event.kind == run::EventKind::Kernel)
        device.kernels.add(scope.timeOf(work.event));
    return all_.add(work, scope);
}

GpuSummary GpuTimeMeter::finish() {
    GpuSummary summary{all_.time};
    for (auto& [index, device] : devices_)
        (summary.devices[index] = device.busy.time).medianKernelNs = device.kernels.median();
    return summary;
}

} // namespace fusescope::analysis
