#pragma once

#include "core/analysis/facts/scope.h"

#include <map>

namespace fusescope::analysis {

struct GpuTime {
    std::int64_t kernels = 0;
    std::int64_t kernelTimeNs = 0;
    std::int64_t attributed = 0; ///< Kernels tied to a host op or a node.
    std::int64_t memcpys = 0;
    std::int64_t memsets = 0;
    std::int64_t busyNs = 0; ///< The union of kernels, copies and memsets over all streams.
    std::int64_t idleNs = 0; ///< The rest, from the first one's start to the last one's end.
    /// The idle time before the launch of the next work had returned.
    std::int64_t waitingForHostNs = 0;

    /// The idle time with work already launched.
    std::int64_t gapsNs() const { return idleNs - waitingForHostNs; }
};

/// Its own figures are for all devices together: they are busy while any of them is.
struct GpuSummary : GpuTime {
    std::map<std::int64_t, GpuTime> devices; ///< Those that did any work, by index.
};

/// When the scope names calls, the time between them does not count as idle.
GpuSummary summarizeGpu(const run::Trace& trace, const Scope& scope = {});

/// The API call that made this kernel, copy or memset; 0 if it is not known.
run::EventId launchCall(const run::Trace& trace, const run::Event& work);
/// The kernels, copies and memsets launched inside an event, at any depth, in the order they started.
std::vector<run::EventId> workLaunchedIn(const run::Trace& trace, run::EventId outer);
/// The innermost op around an event, or its node's event where ops were not recorded; 0 for neither.
run::EventId owningOp(const run::Trace& trace, const run::Event& event);
/// The ATen op around it that the program called, or else what owningOp gives.
run::EventId outermostOp(const run::Trace& trace, const run::Event& event);

} // namespace fusescope::analysis
