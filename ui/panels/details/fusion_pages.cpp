#include "ui/panels/details/pages.h"

#include "core/analysis/traffic.h"
#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/profiler/text_run.h"
#include "core/support/text.h"
#include "ui/panels/naming.h"

namespace fusescope::ui::details {
namespace {

using profiler::GuardOutcome;

/// The name of one of the guard's inputs: "%x".
QString checkedValue(const Document& document, const ir::Guard& guard, int input) {
    const ir::Node* node = document.index<ir::Lineage>().latest(guard.node);
    if (!node || input < 0 || input >= std::ssize(node->inputs))
        return QString("input %1").arg(input + 1);
    return "%" + qs(document.program().values[node->inputs[input]]);
}

bool faredAlike(const GuardOutcome& first, const GuardOutcome& second) {
    return std::tie(first.passes, first.failures, first.input, first.property, first.actual) ==
           std::tie(second.passes, second.failures, second.input, second.property, second.actual);
}

Html verdict(const GuardOutcome& outcome) {
    const auto times = [&](std::int64_t count) {
        return outcome.passes + outcome.failures > 1 ? " " + plural(count, "time") : std::string();
    };
    std::vector<Html> parts;
    if (outcome.passes > 0)
        parts.push_back(html::colored("passed" + times(outcome.passes), theme().colors().added));
    if (outcome.failures > 0)
        parts.push_back(html::colored("failed" + times(outcome.failures), theme().colors().removed) +
                        (outcome.property.empty()
                             ? Html()
                             : ": " + outcome.property + " was " + html::code(outcome.actual)));
    return html::list(parts, ", ");
}

void describeOutcomes(Page& page, const Document& document, ir::GuardId guard) {
    std::vector<const GuardOutcome*> outcomes;
    for (const GuardOutcome& outcome : document.trace().guardOutcomes)
        if (outcome.guard == guard)
            outcomes.push_back(&outcome);
    const auto failed = std::find_if(outcomes.begin(), outcomes.end(),
                                     [](const GuardOutcome* outcome) { return outcome->failures > 0; });
    if (failed != outcomes.end()) {
        page.section(QString("First failure, in call %1").arg((*failed)->call));
        describeFailure(page, document, **failed);
    }
    if (profiler::isFromText(document.run()))
        return;
    page.section("By call");
    if (outcomes.empty())
        page.paragraph("No call reached it.");
    for (std::size_t first = 0, last = 0; first < outcomes.size(); first = ++last) {
        while (last + 1 < outcomes.size() && outcomes[last + 1]->call == outcomes[last]->call + 1 &&
               faredAlike(*outcomes[first], *outcomes[last + 1]))
            ++last;
        const Id call = outcomes[first]->call;
        page.field(html::link(Target::Call, call,
                              first == last ? concat("Call ", call)
                                            : concat("Calls ", call, "–", outcomes[last]->call)),
                   verdict(*outcomes[first]));
    }
}

void describeFallback(Page& page, const Document& document, const ir::Guard& guard) {
    const ir::Program& program = document.program();
    page.section("If it fails");
    if (guard.kind == "prim::BailOut" || guard.kind == "prim::Guard") {
        page.paragraph("The rest of the call runs in the unoptimized graph. This is PyTorch 1.5's design, "
                       "which today's executor no longer uses.");
        return;
    }
    const bool knowsDepth = !profiler::isFromText(document.run());
    if (!guard.fallback && !knowsDepth) {
        page.paragraph("Its fallback runs. The text does not hold that fallback's own plan.");
        return;
    }
    if (!guard.fallback) {
        const int left = std::max(program.plans[guard.plan].depthLeft - 1, 0);
        page.paragraph(left > 0 ? "Its fallback runs, and is profiled and specialized in turn, up to " +
                                      plural(left, "more time") + "."
                                : "Its fallback runs unfused: the strategy has no specializations left.");
        return;
    }
    const int left = program.plans[guard.fallback].depthLeft;
    const auto groups = std::count_if(program.groups.begin(), program.groups.end(),
                                      [&](const ir::Group& group) { return group.plan == guard.fallback; });
    page.field("Runs", html::icon(Role::Fallback) +
                           html::link(Target::Plan, guard.fallback, planTitle(document, guard.fallback)) +
                           ", with " + plural(groups, "fusion group"));
    if (knowsDepth)
        page.field("Depth left", left > 0 ? plural(left, "specialization") + ", counting the fallback's own"
                                          : "none: the fallback runs unfused");
}

void describeTraffic(Page& page, const Document& document, ir::GroupId group) {
    const auto traffic = analysis::groupTraffic(document.program(), document.index<ir::ValueTypes>(), group);
    if (!traffic)
        return;
    page.section("Memory read and written, from the shapes");
    page.field("Fused", formatBytes(traffic->fusedBytes));
    page.field("Op by op", formatBytes(traffic->unfusedBytes));
    const auto time = analysis::medianKernelNs(document.trace(), document.program().groups[group].node);
    if (time && *time > 0)
        page.field("Achieved", formatBandwidth(traffic->fusedBytes, static_cast<double>(*time)) +
                                   html::muted(" in its median kernel"));
}

} // namespace

void describeFailure(Page& page, const Document& document, const GuardOutcome& outcome) {
    const ir::Guard& guard = document.program().guards[outcome.guard];
    if (outcome.property.empty()) {
        page.paragraph("What differed was not recorded.");
        return;
    }
    page.table({"", "Expected", "Actual"},
               {{html::code(checkedValue(document, guard, outcome.input)) + " " + outcome.property,
                 html::code(outcome.expected),
                 html::code(html::colored(outcome.actual, theme().colors().removed))}});
    if (!outcome.actualType.empty())
        page.paragraph(html::muted("It was given: " + typeInWords(outcome.actualType) + "."));
}

void describeGuard(Page& page, const Document& document, ir::GuardId guard) {
    const ir::Guard& row = document.program().guards[guard];
    page.section("Expects");
    for (int input = 0; input < std::ssize(row.expected); ++input)
        page.field(html::code(checkedValue(document, row, input).left(28)), typeInWords(row.expected[input]));
    if (const ir::GroupId group = groupAt(document, row.node))
        page.paragraph("If it passes, " + nodeLink(document, document.program().groups[group].node) +
                       " runs.");
    describeOutcomes(page, document, guard);
    describeFallback(page, document, row);
}

void describeGroup(Page& page, const Document& document, ir::GroupId group) {
    const ir::Program& program = document.program();
    const ir::Group& row = program.groups[group];
    const auto& lineage = document.index<ir::Lineage>();
    std::vector<Html> ops;
    for (const ir::NodeId member : lineage.members(row.node))
        if (const std::string& kind = lineage.latest(member)->kind; kind.starts_with("aten::"))
            ops.push_back(html::link(Target::Node, member, qs(ir::unqualified(kind))));
    page.section("Kernel");
    page.field("Name", html::code(row.kernel));
    page.field("Ops", html::list(ops, ", ", 40));
    page.field("Guard", row.guard ? nodeLink(document, program.guards[row.guard].node) : Html());
    page.field("Compiled in",
               row.call ? html::link(Target::Call, row.call, concat("call ", row.call)) : Html());
    const auto& outcomes = document.trace().guardOutcomes;
    const auto letItRun = [&](const GuardOutcome& outcome) {
        return outcome.guard == row.guard && outcome.passes > 0;
    };
    if (row.guard && !document.trace().calls.empty() &&
        std::none_of(outcomes.begin(), outcomes.end(), letItRun))
        page.field("Ran", "in no call");
    page.field("Grid", html::code(row.grid));
    page.field("Block", html::code(row.block));
    page.field("No source", row.error);
    for (const ir::KernelBuild& build : program.builds)
        if (build.group == group)
            page.field("On " + build.architecture, build.error.empty()
                                                       ? plural(build.registers, "register") + ", " +
                                                             formatBytes(build.spillBytes) + " spilled"
                                                       : build.error);
    describeTraffic(page, document, group);
}

} // namespace fusescope::ui::details
