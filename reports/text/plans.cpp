#include "reports/text/plans.h"

#include "core/analysis/facts/recompilations.h"
#include "core/analysis/facts/start_up.h"
#include "core/ir/compile/causes.h"
#include "core/ir/node_names.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::reports {
namespace {

int nodesIn(const ir::Program& program, ir::PlanId plan) {
    const ir::PassId last = ir::lastPass(program, plan);
    return last != 0 ? ir::countNodes(program, program.passes[last].graph) : 0;
}

} // namespace

std::vector<std::vector<std::string>> planRows(const analysis::Overview& overview) {
    const ir::Program& program = overview.run.program;
    const std::vector<analysis::Recompilation> causes = analysis::recompilationsOf(overview.run);
    std::vector<std::vector<std::string>> rows;
    for (ir::PlanId id = 1; id <= program.plans.size() && ir::isFromDynamo(program); ++id) {
        const ir::Plan& plan = program.plans[id];
        const auto parts = std::ranges::count_if(program.plans, [&](const ir::Plan& each) {
            return each.parent == id && each.kind == ir::PlanKind::Forward;
        });
        std::vector<std::string> remarks{
            ir::isOfStep(plan)                             ? plural(nodesIn(program, id), "node")
            : parts > 0                                    ? "compiled in " + plural(parts, "part")
            : program.passes.empty() && plan.error.empty() ? "compiled"
            : ir::passAt(program, id, ir::Stage::Optimized) == 0 &&
                    analysis::cacheResultOf(program, id) == ir::CacheResult::Hit
                ? "from the cache"
            : plan.kind != ir::PlanKind::Eager && !program.passes.empty()
                ? plural(std::ranges::count(program.groups, id, &ir::Group::plan), "group")
            : plan.error == ir::recompileLimit ? "over the recompile limit, so it runs as Python"
                                               : "no graph"};
        if (const auto cause = std::ranges::find(causes, id, &analysis::Recompilation::plan);
            cause != causes.end())
            remarks.push_back(cause->inWords());
        rows.push_back({concat(id), ir::compiledPlanTitle(program, id),
                        plan.compileNs > 0 ? formatDuration(plan.compileNs) : "", join(remarks, "; ")});
        for (Id at = 1; at <= program.breaks.size(); ++at)
            if (program.breaks[at].plan == id)
                rows.push_back({"", "break at " + overview.breaks[at].source, "",
                                std::string(overview.breaks[at].cause)});
    }
    return rows;
}

} // namespace fusescope::reports
