#include "core/analysis/summary.h"

#include "core/support/text.h"

namespace fusescope::analysis {
namespace {

using Topic = SummaryLine::Topic;

SummaryLine stepsLine(const Overview& overview) {
    const std::vector<Steps::Kind>& kinds = overview.steps.kinds;
    std::vector<std::string> counts;
    for (const Steps::Kind& kind : std::span(kinds).first(std::min<std::size_t>(kinds.size(), 3)))
        counts.push_back(plural(kind.count, kind.name == "step" ? "step" : concat(kind.name, " step")));
    return {Topic::Steps,
            join(counts, ", ") + (overview.run.frontend == run::Frontend::Eager ? ", all eager" : "")};
}

SummaryLine groupsLine(const Overview& overview) {
    const Table<ir::Group>& groups = overview.run.program.groups;
    if (groups.empty())
        return {Topic::Groups, hasCachedGraphs(overview.run.program) ? "The kernels came from PyTorch's cache"
                               : overview.run.isText()               ? "No fusion groups"
                                                                     : "Nothing was fused"};
    std::int64_t ops = 0;
    int unused = 0;
    for (const Overview::Group& group : overview.groups) {
        ops += std::ssize(group.ops);
        unused += group.neverRan ? 1 : 0;
    }
    return {Topic::Groups, "", plural(groups.size(), "fusion group"),
            unused > 0 ? concat("; ", unused, " never ran") : " with " + plural(ops, "op"), groups[1].node};
}

SummaryLine breaksLine(const Overview& overview) {
    const ir::Program& program = overview.run.program;
    const std::string graphs =
        plural(std::ranges::count(program.plans, ir::PlanKind::Frame, &ir::Plan::kind), "graph");
    if (program.breaks.empty())
        return {Topic::Breaks, graphs + ", no graph break"};
    return {.topic = Topic::Breaks,
            .before = graphs + ", ",
            .link =
                plural(std::ranges::count(overview.findings, "graph-break", &Finding::code), "graph break"),
            .plan = program.breaks[1].plan};
}

SummaryLine guardsLine(const Overview& overview) {
    const run::Run& run = overview.run;
    std::vector<run::CallId> failing;
    for (run::CallId call = 1; call <= run.trace.calls.size(); ++call)
        if (!overview.calls.failures(call).empty() &&
            overview.calls.of(call) != CallStates::State::FusedFallback)
            failing.push_back(call);
    if (failing.empty())
        return {Topic::Guards, run.program.guards.empty() && !run.isCompiled() ? "No guards, so none can fail"
                                                                               : "No guard failed"};
    return {.topic = Topic::Guards,
            .before = "Guards failed in ",
            .link = plural(std::ssize(failing), "call"),
            .call = failing.front()};
}

} // namespace

std::vector<SummaryLine> summaryOf(const Overview& overview) {
    const run::Run& run = overview.run;
    const Table<ir::Guard>& guards = run.program.guards;
    std::vector<SummaryLine> lines;
    if (!overview.steps.kinds.empty())
        lines.push_back(stepsLine(overview));
    if (run.frontend == run::Frontend::Eager || run.origin == run::Origin::Trace ||
        run.program.passes.empty())
        return lines;
    if (!run.hasRun() && !run.isImported())
        return {{Topic::Remark, run.isCompiled()
                                    ? "These are the graphs so far. They have no times yet."
                                    : "This is the model as it was saved. No call has finished."}};
    lines.push_back(groupsLine(overview));
    if (run.isCompiled())
        lines.push_back(breaksLine(overview));
    if (run.isImported() || run.setup.printed) {
        if (!guards.empty() && guards[1].node != 0)
            lines.push_back({Topic::Guards, "", plural(guards.size(), "guard"), "", guards[1].node});
        if (run.isText())
            lines.push_back({Topic::Remark, "Read from text, so it has no calls or times."});
        return lines;
    }
    lines.push_back(guardsLine(overview));
    if (const run::CallId settled = overview.calls.settledAt(); settled == 0)
        lines.push_back({Topic::Settling, "Had not settled by the last call"});
    else if (run.trace.steps.empty())
        lines.push_back({.topic = Topic::Settling,
                         .before = "Settles at ",
                         .link = concat("call ", settled),
                         .call = settled});
    return lines;
}

} // namespace fusescope::analysis
