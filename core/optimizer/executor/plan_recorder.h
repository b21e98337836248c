#pragma once

#include "core/optimizer/executor/hooks.h"
#include "core/optimizer/executor/instrumenter.h"
#include "core/optimizer/graphs/graph_recorder.h"
#include "core/optimizer/model/preview.h"

#include <unordered_set>

namespace fusescope::optimizer {

/// Records every plan and pass of every executor that works on the model while it is called.
class PlanRecorder : public ExecutorObserver {
public:
    struct Listener {
        std::function<void(const std::string&)> progress;
        std::function<void()> planDone;
        /// If it is set, it takes what recording throws, and from then on the executor's own graphs run.
        std::function<void(const std::exception&)> fault;
    };

    PlanRecorder(const Instrumenter::Context& context, Listener listener);

    /// Adds plan 1 with the method's graph as saved, then inlines that graph in place.
    void recordSaved(jit::Graph& graph, int depth);
    /// Adds a root for one of a program's functions, whose graph stays as it is. `module` is the one that it
    /// is a method of.
    ir::PlanId addRoot(jit::Graph& graph, const std::string& name, ir::ModuleId module, int depth);
    /// The root that this thread is about to run.
    static thread_local ir::PlanId runningRoot;
    /// For a preview whose program turns out to use the virtual GPU: later plans are not relabelled.
    void useGpu();
    /// Tells preview which parts of the coming calls' arguments would stay on the host.
    void keepOnHost(ArgumentPaths parts);
    /// For a driver of passes other than the executor.
    void recordPass(jit::Graph& graph, std::string name, ir::Stage stage, std::int64_t durationNs);
    /// The graph to run for that driver, valid during `emit`.
    void instrument(jit::Graph& graph, bool isProfiling, const Emit& emit);

    /// The method's graph after the passes that precede autodiff; null unless gradients are on.
    std::shared_ptr<jit::Graph> beforeAutodiff() const { return beforeAutodiff_; }
    /// From then on, copies of the method's graph are kept after each pass before autodiff and fusion that
    /// changes it.
    void keepEarlyPasses() { keepsEarlyPasses_ = true; }
    using NamedGraphs = std::vector<std::pair<std::string, std::shared_ptr<jit::Graph>>>;
    const NamedGraphs& earlyPasses() const { return earlyPasses_; }
    bool sawTrace() const { return graphs_.sawTrace(); }
    /// The time of LibTorch's own start that plans ran into, and that is left out of their calls.
    std::int64_t startupNs() const { return startupNs_; }
    /// The node at which the interpreter first caught an exception, or 0.
    ir::NodeId raisedAt() const { return raisedAt_; }
    /// Held while a plan is being made, which a fork may do on any thread.
    std::recursive_mutex& mutex() { return mutex_; }

    void preoptimizing(const std::function<void()>& work) override;
    void planRequested(const void* executor, std::optional<std::size_t> depthLeft,
                       const std::function<void()>& work) override;
    void emitting(const std::shared_ptr<jit::Graph>& graph, const Emit& emit) override;
    bool raised(const jit::SourceRange& where) override;

private:
    class Request;

    ir::PlanId planFor(jit::Graph& graph, std::optional<std::size_t> depthLeft);
    void addPass(jit::Graph& graph, ir::Pass pass, bool onlyIfChanged = false);

    Instrumenter::Context context_;
    Listener listener_;
    ir::Program& program_;
    GraphRecorder graphs_;
    std::optional<Preview> preview_;
    std::recursive_mutex mutex_;
    std::unordered_map<const void*, ir::PlanId> plans_;
    std::unordered_map<ir::PlanId, ir::GraphId> lastGraphs_;
    std::shared_ptr<jit::Graph> beforeAutodiff_;
    bool keepsEarlyPasses_ = false;
    NamedGraphs earlyPasses_;
    std::unordered_map<ir::PlanId, ir::ModuleId> rootModules_; ///< Of those that addRoot() made.
    std::unordered_set<ir::PlanId> startedRoots_;
    bool hasFailed_ = false;
    std::int64_t recordingNs_ = 0; ///< In total, to leave out of passes' times.
    std::int64_t startupNs_ = 0;
    std::atomic<ir::NodeId> raisedAt_ = 0;
};

} // namespace fusescope::optimizer
