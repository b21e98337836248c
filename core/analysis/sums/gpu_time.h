#pragma once

#include "core/analysis/sums/durations.h"
#include "core/analysis/sums/scope.h"

#include <map>
#include <optional>

namespace fusescope::analysis {

struct GpuTime {
    std::int64_t kernels = 0;
    std::int64_t kernelTimeNs = 0;
    std::int64_t medianKernelNs = 0; ///< Only of one device.
    std::int64_t attributed = 0;     ///< Kernels tied to a host op or a node.
    std::int64_t memcpys = 0;
    std::int64_t memsets = 0;
    std::int64_t busyNs = 0; ///< The union of kernels, copies and memsets over all streams.
    /// The rest, from the first one's start to the last one's end. In a scope of calls or steps, the time
    /// between them does not count.
    std::int64_t idleNs = 0;
    /// The idle time before the launch of the next work had returned.
    std::int64_t waitingForHostNs = 0;

    /// The idle time with work already launched.
    std::int64_t gapsNs() const { return idleNs - waitingForHostNs; }
};

/// Its own figures are for all devices together: they are busy while any of them is.
struct GpuSummary : GpuTime {
    std::map<std::int64_t, GpuTime> devices; ///< Those that did any work, by index.
};

class GpuTimeMeter {
public:
    explicit GpuTimeMeter(const run::Trace& trace) : trace_(trace) {}
    /// Takes the GPU's work in the order it started, and returns how long every GPU stood idle before it.
    std::int64_t add(const Seen& work, const Scope& scope);
    GpuSummary finish();

private:
    struct Busy {
        GpuTime time;
        std::optional<std::int64_t> until;
        Id turn = 0; ///< The call or step of the work that ends then.
        std::int64_t add(const Seen& work, const Scope& scope);
    };
    struct Device {
        explicit Device(const run::Trace& trace) : kernels(trace) {}
        Busy busy;
        Durations kernels;
    };

    const run::Trace& trace_;
    Busy all_;
    std::map<std::int64_t, Device> devices_;
};

} // namespace fusescope::analysis
