#pragma once

#include "core/analysis/common/finding.h"
#include "core/analysis/estimate/gpu_estimate.h"
#include "core/analysis/facts/breakdown.h"
#include "core/analysis/facts/breaks.h"
#include "core/analysis/facts/node_costs.h"
#include "core/analysis/facts/op_costs.h"
#include "core/analysis/facts/saved_graph.h"
#include "core/analysis/facts/step_work.h"
#include "core/analysis/facts/what_if.h"
#include "core/analysis/names/kernels.h"
#include "core/analysis/sums/cache.h"

#include <unordered_set>

namespace fusescope::analysis::rules {

/// An op that the fuser left out and that ran, with what lies on either side of it.
struct UnfusedOp {
    const ir::Refusal* refusal = nullptr;
    std::string_view kind;
    ir::Graph::Index origin = ir::Graph::none; ///< In the saved graph.
    bool fusibleBefore = false;
    bool fusibleAfter = false;
};

/// What several rules need to know of a run, worked out once.
class Evidence {
public:
    Evidence(const run::Run& whole, const Breakdown& parts, Scope scope, const GpuEstimate* ofPreview);

    /// GPU time where it was measured, otherwise host time, summed over the steady calls. 0 on the virtual
    /// GPU.
    std::int64_t timeOf(ir::NodeId node) const;
    /// In one steady call.
    double launchesOf(ir::NodeId node) const;
    /// In a preview, what a step would gain if fusion took away all of these nodes' kernels but the matmuls.
    Estimated savingByFusing(const std::unordered_set<ir::NodeId>& nodes) const;
    /// The median of the steady calls, or 0.
    std::int64_t steadyNs() const { return steadyNs_; }

    /// The steps or calls that `steady` holds; at least 1.
    std::int64_t callCount() const { return steady.count(trace); }
    /// By module.
    const std::vector<ModuleWork>& work() const { return work_; }

    const OpCosts& opCosts() const;
    /// Null unless the run can be replayed on that GPU.
    const WhatIf* whatIf(std::int64_t device) const;
    /// The GPU that rules about ops speak of, or null.
    const Breakdown::Device* mainGpu() const;

    /// Any one of them, or null.
    const ir::Node* versionOf(ir::NodeId node) const { return versions_[node]; }
    std::string_view kindOf(ir::NodeId node) const;
    /// " at model.py:14", or nothing.
    std::string at(ir::NodeId node) const;
    /// " at model.py:14", or " in 3 places, the costliest at model.py:14", with as much as is known.
    std::string places(const Finding& finding) const;
    /// "torch.jit.freeze", or what the run's PyTorch calls that function.
    std::string jit(std::string_view function) const;
    /// A sentence to end a time-based message with in preview; otherwise empty.
    std::string_view caveat() const;

    /// A sentence to follow a count of launches with, where some of those are ops on the CPU. Otherwise
    /// empty.
    std::string_view aboutOpsOnCpu() const {
        return countsOpsOnCpu_ ? " Each op that stayed on the CPU is counted as one launch." : "";
    }

    /// The longest of a part's events in the steady calls, or 0.
    static run::EventId longestOf(const Breakdown::Device& device, Part part) {
        return device.longest.at(static_cast<std::size_t>(part));
    }
    /// "GPU 1", or "The GPU" where there is one.
    std::string subject(const Breakdown::Device& device) const;
    /// Fills in a finding's places, costliest first, and their time.
    void place(const std::vector<const UnfusedOp*>& ops, Finding& finding) const;

    const run::Run& run;
    const ir::Program& program;
    const run::Trace& trace;
    const Breakdown& breakdown;
    const GpuEstimate* estimate; ///< Null unless it is a preview that has one.
    SavedGraph saved;
    Scope steady;
    const Sums& sums; ///< Over `steady`.
    NodeCosts costs;
    StepNodes stepNodes;
    Breaks breaks;
    std::vector<UnfusedOp> unfused;
    /// Groups, their members, and ops that only circumstances keep out of one.
    std::unordered_set<ir::NodeId> fusible;

private:
    void findFused();
    void findUnfused();
    void countOpsOnCpu();

    std::int64_t steadyNs_ = 0;
    bool countsOpsOnCpu_ = false;
    std::vector<ModuleWork> work_;
    mutable std::optional<OpCosts> opCosts_;
    mutable std::map<std::int64_t, WhatIf> whatIfs_;
    std::vector<const ir::Node*> versions_; ///< By NodeId: any one of its versions.
};

} // namespace fusescope::analysis::rules
