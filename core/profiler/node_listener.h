#pragma once

#include "core/run/trace.h"

namespace fusescope::profiler {

/// What a running graph's probes and the executor's hooks report to, from any thread.
class NodeListener {
public:
    /// What a phase set aside, to take up again when it ends.
    struct Interruption {
        ir::NodeId node = 0;
        bool isRecorded = false;
    };

    /// While it lives, the thread's node is set aside and its ops, such as constant folding's, are not
    /// recorded.
    class Phase {
    public:
        Phase(NodeListener& watcher, const char* name)
            : watcher_(watcher), interruption_(watcher.beginPhase(name)) {}
        ~Phase() { watcher_.endPhase(interruption_); }
        Phase(const Phase&) = delete;
        Phase& operator=(const Phase&) = delete;

    private:
        NodeListener& watcher_;
        Interruption interruption_;
    };

    virtual ~NodeListener() = default;

    /// Ends the thread's current node and starts `node`, or none for 0. It needs no matching end, because a
    /// graph may raise, or wait and go on in another thread. Depth 1 is for the members of a group.
    virtual void enterNode(ir::NodeId node, int depth) = 0;
    virtual ir::NodeId currentNode() const = 0;
    virtual run::CallId currentCall() const = 0;

private:
    virtual Interruption beginPhase(const char* name) = 0;
    virtual void endPhase(Interruption interruption) = 0;
};

} // namespace fusescope::profiler
