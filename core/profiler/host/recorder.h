#pragma once

#include "core/profiler/gpu_collector.h"

#include <memory>

namespace fusescope::profiler {

/// Records nodes, ops, the executor's phases and memory on every thread. A process has one at a time.
class HostRecorder {
public:
    struct Options {
        bool ops = true;       ///< Dispatcher ops and memory too, not only nodes.
        bool backward = false; ///< Tie autograd's functions to the nodes that made them.
    };

    /// Beyond this many events on one thread in one call, the rest are counted and left out.
    static constexpr std::size_t maxEventsPerCall = 5'000'000;

    /// While it lives, the thread's node is set aside and its ops, such as constant folding's, are not
    /// recorded.
    class Phase {
    public:
        Phase(HostRecorder& recorder, const char* name);
        ~Phase();
        Phase(const Phase&) = delete;
        Phase& operator=(const Phase&) = delete;

    private:
        HostRecorder& recorder_;
        ir::NodeId interrupted_ = 0;
        bool recorded_ = false;
    };

    HostRecorder(run::Run& run, Options options);
    ~HostRecorder();

    void attach(std::unique_ptr<GpuCollector> collector);

    /// Ends the thread's current node and starts `node`, or none for 0. It needs no matching end, because
    /// a graph may raise, or wait and go on in another thread. Depth 1 is for the members of a group.
    void enterNode(ir::NodeId node, int depth = 0);

    /// The node most recently entered on any thread. Safe in a signal handler.
    static ir::NodeId runningNode();

    /// These two are for the main thread.
    void beginCall();
    /// Fills in the call's times, and adds it and its events to the trace.
    void endCall(run::Call call);
    void finish();

    struct State;

private:
    std::unique_ptr<State> state_;
};

} // namespace fusescope::profiler
