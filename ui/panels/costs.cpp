#include "ui/panels/costs.h"

namespace fusescope::ui {

SteadyCosts::SteadyCosts(const profiler::Run& run) : gpu_(run.gpuMeasured) {
    if (!run.program.nodes.empty())
        nodes_ = analysis::nodeCosts(run.trace, analysis::steadyCalls(run.trace));
    nodes_.erase(0);
    for (const auto& [node, cost] : nodes_)
        total_ += cost;
}

} // namespace fusescope::ui
