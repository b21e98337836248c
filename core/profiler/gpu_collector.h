#pragma once

#include "core/profiler/trace_builder.h"
#include "core/run/run.h"

#include <functional>

namespace fusescope::profiler {

/// What the host recorder needs from a source of GPU activity. Collecting starts on construction.
class GpuCollector {
public:
    struct Destination {
        run::Run& run;
        TraceBuilder& builder;
        std::int64_t originNs; ///< nowNs() at the run's start.
        /// The op event that a token stands for, or 0 while that event is not in the trace.
        std::function<run::EventId(std::uint64_t token)> opEvent;
    };

    virtual ~GpuCollector() = default;

    /// Called on an op's own thread, balanced and nested. Launches in between belong to the token.
    virtual void enterOp(std::uint64_t token) = 0;
    virtual void leaveOp() = 0;

    /// After a call, with devices synchronized and the call's host events in the trace: adds the GPU's
    /// events that can be joined by now.
    virtual void drain(const Destination& destination) = 0;
    /// Stops collecting and adds everything left.
    virtual void finish(const Destination& destination) = 0;
};

} // namespace fusescope::profiler
