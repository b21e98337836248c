#include "core/analysis/compile/rules.h"
#include "core/ir/compile/graph_breaks.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace fusescope::analysis::rules {
namespace {

constexpr double muchOfStep = 0.1;
constexpr double littleOfStep = 0.01;

/// What each site leaves outside graphs in one step or call, in the run's own measure.
struct EagerCosts {
    explicit EagerCosts(const Evidence& evidence) {
        const run::Run& run = evidence.run;
        const std::vector<BreakSite>& sites = evidence.breaks.sites;
        if (!run.program.stepNodes.empty()) {
            whole = evidence.work().front().all.*measureOf(run);
            for (const auto& [node, spent] : evidence.costs)
                if (evidence.stepNodes.isLeftOut(node)) {
                    const BreakSite* site = evidence.breaks.blame(ir::stackOf(run.program, node)).first;
                    bySite[site] += spent.*measureOf(run);
                    nodes[site].insert(node);
                }
        } else if (run.origin == run::Origin::Capture && !run.setup.backward) {
            addOpsWithoutNodes(evidence);
            // A capture does not note where its eager ops came from.
            if (sites.size() == 1)
                bySite[&sites.front()] = bySite[nullptr];
        }
    }

    void addOpsWithoutNodes(const Evidence& evidence) {
        for (const Sums::Row& row : evidence.sums.rows) {
            const bool counts = evidence.run.hasLaunches()
                                    ? row.kind == run::EventKind::Kernel
                                    : row.kind == run::EventKind::Op && (row.node != 0 || !row.inOp) &&
                                          partOfOp(evidence.trace.names[row.name]).has_value();
            const auto all = static_cast<double>(evidence.run.isVirtual() ? row.count : row.ns);
            const double cost = counts ? all / static_cast<double>(evidence.callCount()) : 0;
            whole += cost;
            bySite[nullptr] += row.node == 0 ? cost : 0;
        }
    }

    double whole = 0;
    std::map<const BreakSite*, double> bySite;
    std::map<const BreakSite*, std::unordered_set<ir::NodeId>> nodes;
};

std::string effectOf(const ir::Program& program, const BreakSite& site) {
    std::set<int> frames;
    std::vector<std::string> skipped;
    std::string rest;
    for (const ir::GraphBreak* broken : site.breaks) {
        const ir::Plan& plan = program.plans[broken->plan];
        if (plan.error == ir::frameSkipped && std::ranges::count(skipped, plan.name) == 0)
            skipped.push_back(plan.name);
        rest = broken->skipsRest ? plan.name : rest;
        for (const ir::PlanId side : {broken->plan, broken->resumed})
            if (side != 0 && program.plans[side].kind == ir::PlanKind::Frame)
                frames.insert(program.plans[side].frame);
    }
    const auto says = [&](std::string_view words) {
        return std::ranges::any_of(site.breaks,
                                   [&](const ir::GraphBreak* each) { return contains(each->detail, words); });
    };
    if (!skipped.empty())
        return concat(
            "Dynamo cannot resume ",
            says("graph break in loop") ? "inside a loop"
            : says("Graph break under") ? "inside a with block"
                                        : "after it",
            ", so all of ", skipped.front(),
            skipped.size() > 1 ? concat(" and of ", plural(std::ssize(skipped) - 1, "other function")) : "",
            " runs as Python, and each function that it calls is compiled on its own.");
    if (!rest.empty())
        return concat("Dynamo cannot resume after it, so the rest of ", rest, " runs as Python too.");
    if (program.passes.empty())
        return "Python runs there, and nothing fuses across it.";
    return frames.size() < 2 ? "That line runs as Python, outside every graph."
                             : concat("It makes ", frames.size(),
                                      " graphs where there could be one. Python runs between them, and "
                                      "nothing fuses across it.");
}

std::string whereAndWhy(const ir::Program& program, const BreakSite& site, const std::string& advice) {
    const ir::GraphBreak& first = site.first();
    const ir::Cause cause = ir::causeOf(first);
    const std::string_view code = ir::sourceLine(program, site.line);
    std::vector<std::string> callers;
    for (const ir::LocationId frame : pathTo(program, first))
        if (frame != site.line)
            callers.push_back(placeInPackage(program, frame));
    std::string text =
        site.line == 0
            ? ""
            : concat("At ", placeInPackage(program, site.line), code.empty() ? "" : concat(", `", code, '`'),
                     callers.empty() ? "" : ", reached from ", join(callers, " › "), ": ");
    const std::string explanation = ir::explanationOf(first);
    if (!cause.name.empty() || first.kind.empty())
        text += cause.words;
    else
        text += concat(first.kind, first.kind.ends_with('.') ? "" : ".", explanation.empty() ? "" : " ",
                       explanation, explanation.empty() || explanation.ends_with('.') ? "" : ".");
    text += ' ' + effectOf(program, site);
    // Of the hints for a library's line, only a setting is of use to the library's user.
    const bool isOwn = ir::packageAt(program, site.line).empty();
    const std::vector<std::string> hints = ir::hintsOf(first);
    const auto hint = std::ranges::find_if(hints, [&](const std::string& each) {
        return each != advice && (contains(each, "torch._dynamo.config") || (isOwn && cause.name.empty()));
    });
    return hint == hints.end() ? text
                               : concat(text, " Dynamo's hint: ", *hint, hint->ends_with('.') ? "" : ".");
}

Finding describeBreak(const Evidence& evidence, const BreakSite& site, double cost, double whole) {
    const ir::Program& program = evidence.program;
    const run::Run& run = evidence.run;
    const ir::GraphBreak& first = site.first();
    const std::string_view package = ir::packageAt(program, site.line);
    const std::string& function =
        site.line != 0 ? program.locations[site.line].function : program.plans[first.plan].name;
    BreakAdvice advice = adviceOn(program, first);
    const bool costsLittle =
        !program.stepNodes.empty() && cost < littleOfStep * whole && site.recompilations.empty();
    if (site.needsSymbolicSizes)
        advice = {"It comes only once a size is symbolic. Pad the inputs to a few fixed sizes, and compile "
                  "with dynamic=False."};
    else if (!package.empty() && costsLittle && advice.config.empty())
        advice = {concat("It leaves next to nothing outside graphs, so there is little to gain. If you need "
                         "fullgraph=True, see "
                         "whether an option or a newer version of ",
                         package, " avoids that line.")};
    Finding finding{
        .code = "graph-break",
        .title = concat("A graph break ",
                        function.empty() ? "at " + ir::locationLabel(program, site.line) : "in " + function,
                        package.empty() ? "" : concat(" (", package, ')')),
        .message = whereAndWhy(program, site, advice.words),
        .advice = advice.words,
        .source = ir::locationLabel(program, site.line),
        .plan = first.plan,
        .call = program.plans[first.plan].call,
        .setting = advice.config.empty() ? run::Setting() : run::Setting("--set", advice.config),
        .leavesMuchEager = whole > 0 && cost >= muchOfStep * whole,
    };
    if (whole > 0 && cost >= littleOfStep * whole)
        finding.message += concat(" It leaves ", costInWords(run, cost), " of each ", evidence.steady.unit(),
                                  " outside graphs, ", formatShare(std::min(cost / whole, 1.0)), " of its ",
                                  measureInWords(run), '.', evidence.aboutOpsOnCpu());
    std::int64_t compilingNs = 0;
    for (const Recompilation& each : site.recompilations)
        compilingNs += each.costNs;
    std::vector<std::string> later;
    if (!site.laterBreaks.empty())
        later.push_back(plural(std::ssize(site.laterBreaks), "more break"));
    if (!site.recompilations.empty())
        later.push_back(concat(plural(std::ssize(site.recompilations), "recompilation"),
                               compilingNs > 0 ? concat(" (", formatDuration(compilingNs), ')') : ""));
    if (!later.empty())
        finding.message += concat(" It also leads to ", join(later, " and "), '.');
    finding.launches = run.isVirtual() ? cost : 0;
    finding.stakeNs = !run.isVirtual() ? std::llround(cost) * evidence.callCount() + compilingNs
                      : cost < 1       ? compilingNs
                                       : 0;
    for (const ir::GraphBreak* broken : site.breaks)
        if (const ir::NodeId end = ir::endOfPlan(program, broken->plan); end != 0 && finding.nodes.empty())
            finding.nodes.push_back(end);
    return finding;
}

} // namespace

void graphBreak(const Evidence& evidence, Findings& findings) {
    if (evidence.breaks.sites.empty())
        return;
    EagerCosts costs(evidence);
    for (const BreakSite& site : evidence.breaks.sites)
        if (!site.isPyTorchsOwn) {
            findings.push_back(describeBreak(evidence, site, costs.bySite[&site], costs.whole));
            findings.back().saving = evidence.savingByFusing(costs.nodes[&site]);
        }
}

} // namespace fusescope::analysis::rules
