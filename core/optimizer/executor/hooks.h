#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <functional>

namespace fusescope::optimizer {

namespace jit = torch::jit;

/// Told of the profiling executor's work, on whichever thread does it.
class ExecutorObserver {
public:
    using Emit = std::function<void(const std::shared_ptr<jit::Graph>&)>;

    virtual ~ExecutorObserver() = default;

    /// A function's graph is inlined and tidied before its executor is made. Must call `work`.
    virtual void preoptimizing(const std::function<void()>& work) = 0;
    /// An executor is asked for a plan that it has not yet optimized. Must call `work`, which does that.
    virtual void planRequested(const void* executor, std::optional<std::size_t> depthLeft,
                               const std::function<void()>& work) = 0;
    /// A graph is about to become bytecode. Must call `emit`, with that graph or one to run in its place.
    virtual void emitting(const std::shared_ptr<jit::Graph>& graph, const Emit& emit) = 0;
    /// The interpreter caught an exception at this node. Returns whether its traceback is to be left out of
    /// the message.
    virtual bool raised(const jit::SourceRange& where) = 0;
};

/// Whether an error that nobody observes has TorchScript's traceback in its message.
inline bool keepsTracebacks = false;

/// Null stops observing.
void observeExecutors(ExecutorObserver* observer);

/// Throws UserError if this LibTorch binds its own calls, so that observers would hear nothing.
void checkHooksWork();

} // namespace fusescope::optimizer
