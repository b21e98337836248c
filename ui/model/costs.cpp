#include "ui/model/costs.h"

namespace fusescope::ui {

SteadyCosts::SteadyCosts(const run::Run& run) : gpu_(run.gpuMeasured) {
    if (!run.program.nodes.empty())
        nodes_ = analysis::nodeCosts(run.trace, analysis::usualScope(run));
    nodes_.erase(0);
    for (const auto& [node, cost] : nodes_)
        total_ += cost;
}

} // namespace fusescope::ui
