#include "ui/model/costs.h"

#include "core/analysis/estimate/estimated_roofline.h"
#include "core/analysis/facts/fusion_summary.h"
#include "core/analysis/facts/step_work.h"
#include "core/analysis/memory/memory_use.h"
#include "core/support/text.h"

#include <cmath>

namespace fusescope::ui {

using analysis::NodeCost;

SteadyCosts::SteadyCosts(const run::Run& run) : measure_(analysis::measureOf(run)) {
    if (!run.program.nodes.empty())
        nodes_ = analysis::nodeCosts(run, analysis::usualScope(run));
    nodes_.erase(0);
    for (const auto& [node, cost] : nodes_)
        total_ += cost;
    // A node that only another kind of step runs has its cost in a step of that kind.
    const std::vector<std::string_view> kinds = analysis::kindsOfSteps(run.trace);
    for (std::size_t at = 1; at < std::min<std::size_t>(kinds.size(), 8); ++at)
        nodes_.merge(analysis::nodeCosts(run, analysis::steadySteps(run, kinds[at])));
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

ShownRoofline::ShownRoofline(const Document& document)
    : Roofline(document.overview().estimate ? estimatedRoofline(*document.overview().estimate)
                                            : document.index<Roofline>()) {}

PeakBytes::PeakBytes(const run::Run& run) {
    if (const std::optional<analysis::MemoryUse> use = analysis::memoryUseOf(run))
        for (const run::Allocation* block : use->peak.alive)
            byNode[block->node] += block->bytes;
    byNode.erase(0);
}

} // namespace fusescope::ui
