#pragma once

#include "core/analysis/facts/node_costs.h"
#include "ui/model/document.h"

namespace fusescope::ui {

/// What each node costs in a steady call. A Document's index.
class SteadyCosts {
public:
    explicit SteadyCosts(const run::Run& run);

    const analysis::NodeCosts& nodes() const { return nodes_; }
    /// GPU time where that was measured, else host time.
    double timeOf(const analysis::NodeCost& cost) const { return gpu_ ? cost.gpuNs : cost.hostNs; }
    double totalTime() const { return timeOf(total_); }
    /// "GPU time" or "CPU time".
    QString timeName() const { return gpu_ ? "GPU time" : "CPU time"; }

private:
    analysis::NodeCosts nodes_;
    analysis::NodeCost total_;
    bool gpu_;
};

} // namespace fusescope::ui
