#pragma once

#include "core/analysis/facts/node_costs.h"
#include "core/analysis/facts/roofline.h"
#include "ui/model/document.h"

namespace fusescope::ui {

/// What each node costs in a steady call. A Document's index.
class SteadyCosts {
public:
    explicit SteadyCosts(const run::Run& run);

    const analysis::NodeCosts& nodes() const { return nodes_; }
    /// GPU time where that was measured, launches on the virtual GPU, and otherwise host time.
    double of(const analysis::NodeCost& cost) const { return cost.*measure_; }
    double total() const { return of(total_); }
    /// "GPU time", "Launches" or "CPU time".
    QString name() const;
    /// "1.2 ms", or "3".
    QString inFigures(double cost) const;
    /// "1.2 ms of GPU time", or "3 launches".
    QString inWords(double cost) const;

private:
    analysis::NodeCosts nodes_;
    analysis::NodeCost total_;
    double analysis::NodeCost::*measure_;
};

/// The run's roofline, or for a preview that of its estimate. A Document's index.
struct ShownRoofline : analysis::Roofline {
    explicit ShownRoofline(const Document& document);
};

/// What each node has made that is alive at the peak of memory. A Document's index.
struct PeakBytes {
    explicit PeakBytes(const run::Run& run);

    std::map<ir::NodeId, std::int64_t> byNode;
};

} // namespace fusescope::ui
