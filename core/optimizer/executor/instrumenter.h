#pragma once

#include "core/optimizer/executor/call_tally.h"
#include "core/optimizer/graphs/tags.h"
#include "core/profiler/node_listener.h"
#include "core/run/run.h"

namespace fusescope::optimizer {

/// How a fusion group's work gets done.
enum class GroupExecution {
    Native,      ///< As PyTorch would: the device is real.
    OpByOp,      ///< A preview whose tensors are on the CPU.
    FusedOnHost, ///< The same, when results are checked.
};

/// Makes the graph that really runs: a copy of the executor's, with probes that report nodes, groups and
/// guards. The executor never sees the copy, so its plans are what they would be without Fusescope.
class Instrumenter {
public:
    struct Context {
        run::Run& run;
        profiler::NodeListener& host;
        CallTally& tally;
        GroupExecution groups;
        bool hasGpu;
    };

    Instrumenter(const Context& context, ir::PlanId plan) : context_(context), plan_(plan) {}

    /// Adds the graph's guards and groups to the program, compiling the latter. The result must become
    /// bytecode on this thread while the instrumenter lives.
    std::shared_ptr<jit::Graph> instrument(jit::Graph& graph, bool isProfiling);

    /// What a probe node does.
    jit::Operation operation(std::int64_t index) const { return operations_.at(index); }

    ~Instrumenter();
    Instrumenter(const Instrumenter&) = delete;
    Instrumenter& operator=(const Instrumenter&) = delete;

private:
    jit::Node* probe(jit::Node& before, jit::Operation operation, at::ArrayRef<jit::Value*> inputs = {},
                     std::size_t outputs = 0);
    void mark(jit::Node& before, ir::NodeId node, int depth = 0);
    void markNodes(jit::Block& block, int depth);
    void giveGpuLayout(jit::Node& node);
    ir::GuardId addGuard(const jit::Node& guard, const jit::Node& branch,
                         const std::vector<c10::TypePtr>& types);
    jit::Operation failureProbe(const jit::Node& guard, ir::GuardId id) const;
    jit::Operation passProbe(ir::GuardId id) const;
    void watchGuard(jit::Node& guard);
    void watchGradients(jit::Node& check);
    void watchBailOut(jit::Node& bailOut);
    void runGroup(jit::Node& node);
    std::optional<jit::Operation> compile(jit::Node& node, ir::Group& group) const;

    Context context_;
    ir::PlanId plan_;
    std::vector<jit::Operation> operations_;
    std::unordered_map<const jit::Node*, ir::GuardId> guardOfBranch_;
};

} // namespace fusescope::optimizer
