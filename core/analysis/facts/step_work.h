#pragma once

#include "core/analysis/facts/node_costs.h"

namespace fusescope::analysis {

/// Tells what ran compiled from what ran eagerly, by an event's node.
class StepNodes {
public:
    explicit StepNodes(const ir::Program& program);

    bool isCompiled(ir::NodeId node) const { return node != 0 && !isEager(node); }
    bool isEager(ir::NodeId node) const { return rows_[node] != nullptr && !rows_[node]->isGraph; }
    bool isGraph(ir::NodeId node) const { return rows_[node] != nullptr && rows_[node]->isGraph; }
    /// It ran eagerly inside a call of compiled code, or is the derivative of an op that did.
    bool isLeftOut(ir::NodeId node) const { return isEager(node) && rows_[node]->inCompiledCall; }
    /// An eager op of a model's, as opposed to one of a loss's, an optimizer's or the loop's.
    bool isModels(ir::NodeId node) const;

private:
    const ir::Program& program_;
    std::vector<const ir::StepNode*> rows_;
    std::vector<bool> isInModel_; ///< By ModuleId.
};

/// What a run can tell of a cost: the GPU's time, a preview's launches, or else the host's time.
double NodeCost::*measureOf(const run::Run& run);
/// "12 launches", "1.2 ms"
std::string costInWords(const run::Run& run, double cost);
/// "launches", "GPU time", "time in ops"
const char* measureInWords(const run::Run& run);

/// The mean over a scope's steps or calls. Its launches are kernels alone.
struct ModuleWork {
    NodeCost all;
    NodeCost compiled;
};

/// By ModuleId, each with all that it holds. The first is of the whole program. Layers that share a plan each
/// have their own runs of it.
std::vector<ModuleWork> workByModule(const run::Run& run, const Scope& scope);

/// The plan that takes most of a steady step, or else the main plan.
ir::PlanId costliestPlan(const run::Run& run);

} // namespace fusescope::analysis
