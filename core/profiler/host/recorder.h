#pragma once

#include "core/profiler/gpu_collector.h"
#include "core/profiler/host/blocks.h"
#include "core/profiler/node_listener.h"

#include <memory>

namespace fusescope::profiler {

/// Records nodes, ops, the executor's phases and memory on every thread. A process has one at a time.
class HostRecorder final : public NodeListener {
public:
    struct Options {
        bool ops = true;        ///< Dispatcher ops and memory too, not only nodes.
        bool hostMemory = true; ///< Preview's own use of it, to compute values, is none of the model's.
        bool backward = false;  ///< Tie autograd's functions to the nodes that made them.
    };

    /// Beyond this many events on one thread in one call, the rest are counted and left out.
    static constexpr std::size_t maxEventsPerCall = 5'000'000;

    HostRecorder(run::Run& run, Options options);
    ~HostRecorder() override;

    void attach(std::unique_ptr<GpuCollector> collector);

    void enterNode(ir::NodeId node, int depth) override;
    ir::NodeId currentNode() const override { return runningNode(); }
    run::CallId currentCall() const override;
    /// The node most recently entered on any thread. Safe in a signal handler.
    static ir::NodeId runningNode();

    /// These two are for the main thread.
    void beginCall(bool withOps);
    /// Fills in the call's times, and adds it and its events to the trace.
    void endCall(run::Call call);
    void finish();
    CapturedBlocks& blocks();

    struct State;

private:
    Interruption beginPhase(const char* name) override;
    void endPhase(Interruption interruption) override;

    std::unique_ptr<State> state_;
};

} // namespace fusescope::profiler
