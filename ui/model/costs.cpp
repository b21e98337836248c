#include "ui/model/costs.h"

#include "core/analysis/facts/fusion_summary.h"
#include "core/support/text.h"

#include <cmath>

namespace fusescope::ui {

using analysis::NodeCost;

SteadyCosts::SteadyCosts(const run::Run& run)
    : measure_(run.gpuMeasured   ? &NodeCost::gpuNs
               : run.isVirtual() ? &NodeCost::launches
                                 : &NodeCost::hostNs) {
    if (!run.program.nodes.empty())
        nodes_ = analysis::nodeCosts(run.trace, analysis::usualScope(run));
    nodes_.erase(0);
    for (const auto& [node, cost] : nodes_)
        total_ += cost;
}

QString SteadyCosts::name() const {
    return measure_ == &NodeCost::launches ? "Launches"
           : measure_ == &NodeCost::gpuNs  ? "GPU time"
                                           : "CPU time";
}

QString SteadyCosts::inFigures(double cost) const {
    return QString::fromStdString(measure_ == &NodeCost::launches ? analysis::formatAverage(cost)
                                                                  : formatDuration(std::llround(cost)));
}

QString SteadyCosts::inWords(double cost) const {
    return inFigures(cost) + (measure_ != &NodeCost::launches ? " of " + name()
                              : cost == 1                     ? " launch"
                                                              : " launches");
}

} // namespace fusescope::ui
