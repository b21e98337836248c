#include "core/analysis/findings/rules.h"

#include "core/analysis/statistics.h"
#include "core/ir/kinds.h"
#include "core/ir/passes.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis::rules {
namespace {

constexpr std::int64_t manyOps = 500;
constexpr std::int64_t tinyOpNs = 10'000;

struct Ops {
    std::int64_t count = 0;
    std::int64_t totalNs = 0;
};

/// The ops that the model asked for, not those that they call in turn.
Ops outermostOps(const Evidence& evidence) {
    const auto wanted =
        evidence.setting("recorded") == "nodes" ? profiler::EventKind::Node : profiler::EventKind::Op;
    Ops ops;
    for (const profiler::Event& event : evidence.trace.events) {
        if (event.kind != wanted || !evidence.steady.holds(event) ||
            (event.parent != 0 && evidence.trace.events[event.parent].kind == wanted))
            continue;
        ++ops.count;
        ops.totalNs += event.durationNs();
    }
    return ops;
}

/// The outermost loop whose nodes ran most often, with that count.
std::pair<ir::NodeId, std::int64_t> busiestLoop(const Evidence& evidence) {
    const ir::PassId last = ir::lastPass(evidence.program, ir::topPlan);
    const ir::Graph graph(evidence.program, last == 0 ? 0 : evidence.program.passes[last].graph);
    // By location, since unrolling leaves two loops for one line.
    std::map<ir::LocationId, std::pair<ir::NodeId, std::int64_t>> counts;
    for (const Statistics& row : statistics(evidence.trace, Subject::Nodes, evidence.steady)) {
        ir::NodeId loop = 0;
        for (auto index = graph.indexOf(row.node); index != ir::Graph::none; index = graph.parentOf(index))
            loop = graph[index].kind == ir::kind::loop ? graph[index].id : loop;
        auto& entry =
            counts.try_emplace(loop == 0 ? -1 : evidence.program.nodes[loop].location, loop, 0).first->second;
        entry.second += row.count;
    }
    const auto busiest =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second.second; });
    return busiest == counts.end() ? std::pair<ir::NodeId, std::int64_t>() : busiest->second;
}

} // namespace

void dispatchBound(const Evidence& evidence, Findings& findings) {
    const std::int64_t calls = std::max<std::int64_t>(
        1, evidence.steady.calls.empty() ? evidence.trace.calls.size() : std::ssize(evidence.steady.calls));
    const Ops ops = outermostOps(evidence);
    if (ops.count / calls < manyOps || ops.totalNs / ops.count >= tinyOpNs)
        return;
    Finding finding{
        .code = "dispatch-bound",
        .title = concat(plural(ops.count / calls, "tiny op"), " in each call"),
        .message = concat("Each takes ", formatDuration(ops.totalNs / ops.count),
                          " on average, which is mostly the cost of dispatching it."),
        .advice = "Do the work in a few ops over whole tensors: a convolution, unfold, einsum or bmm.",
        .stakeNs = ops.totalNs,
    };
    if (const auto loop = busiestLoop(evidence); loop.first != 0) {
        finding.message +=
            concat(" The loop", evidence.at(loop.first), " runs ", formatCount(loop.second / calls),
                   " of them: scripting removes Python from a loop, but not its ops.");
        finding.plan = ir::topPlan;
        finding.nodes = {loop.first};
    }
    finding.message += evidence.caveat();
    findings.push_back(std::move(finding));
}

} // namespace fusescope::analysis::rules
