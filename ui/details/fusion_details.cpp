#include "ui/details/details.h"

#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/facts/traffic.h"
#include "core/ir/compile/failed_guard.h"
#include "core/ir/kernel_forms.h"
#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/support/text.h"
#include "ui/widgets/naming.h"

namespace fusescope::ui::details {
namespace {

using run::GuardOutcome;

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

void describeOutcomes(Article& article, const Document& document, ir::GuardId guard) {
    std::vector<const GuardOutcome*> outcomes;
    for (const GuardOutcome& outcome : document.trace().guardOutcomes)
        if (outcome.guard == guard)
            outcomes.push_back(&outcome);
    const auto failed = std::find_if(outcomes.begin(), outcomes.end(),
                                     [](const GuardOutcome* outcome) { return outcome->failures > 0; });
    if (failed != outcomes.end()) {
        article.section(QString("First failure, in call %1").arg((*failed)->call));
        describeFailure(article, document, **failed);
    }
    if (document.run().isText() || document.run().setup.printed)
        return;
    article.section("By call");
    if (outcomes.empty())
        article.paragraph("No call reached it.");
    for (std::size_t first = 0, last = 0; first < outcomes.size(); first = ++last) {
        while (last + 1 < outcomes.size() && outcomes[last + 1]->call == outcomes[last]->call + 1 &&
               faredAlike(*outcomes[first], *outcomes[last + 1]))
            ++last;
        const Id call = outcomes[first]->call;
        article.field(html::link(Target::Call, call,
                                 first == last ? concat("Call ", call)
                                               : concat("Calls ", call, "–", outcomes[last]->call)),
                      verdict(*outcomes[first]));
    }
}

void describeFallback(Article& article, const Document& document, const ir::Guard& guard) {
    const ir::Program& program = document.program();
    article.section("If it fails");
    if (ir::isClassicGuard(guard.kind)) {
        article.paragraph("The rest of the call runs in the unoptimized graph. This is PyTorch 1.5's design, "
                          "which today's executor no longer uses.");
        return;
    }
    const bool knowsDepth = !document.run().isText() && !document.run().setup.printed;
    if (!guard.fallback && !knowsDepth) {
        article.paragraph("Its fallback runs. The text does not hold that fallback's own plan.");
        return;
    }
    if (!guard.fallback) {
        const int left = std::max(program.plans[guard.plan].depthLeft - 1, 0);
        article.paragraph(left > 0 ? "Its fallback runs, and is profiled and specialized in turn, up to " +
                                         plural(left, "more time") + "."
                                   : "Its fallback runs unfused: the strategy has no specializations left.");
        return;
    }
    const int left = program.plans[guard.fallback].depthLeft;
    const auto groups = std::count_if(program.groups.begin(), program.groups.end(),
                                      [&](const ir::Group& group) { return group.plan == guard.fallback; });
    article.field("Runs", html::icon(Role::Fallback) +
                              html::link(Target::Plan, guard.fallback, planTitle(document, guard.fallback)) +
                              ", with " + plural(groups, "fusion group"));
    if (knowsDepth)
        article.field("Depth left", left > 0
                                        ? plural(left, "specialization") + ", counting the fallback's own"
                                        : "none: the fallback runs unfused");
}

void describeTraffic(Article& article, const Document& document, ir::GroupId group) {
    const auto traffic = analysis::groupTraffic(document.program(), document.index<ir::ValueTypes>(), group);
    if (const ir::Group& row = document.program().groups[group]; row.bytesWritten > 0) {
        article.field("Reads", formatBytes(row.bytesRead));
        article.field("Writes", formatBytes(row.bytesWritten));
    }
    if (!traffic)
        return;
    article.section("Memory read and written, from the shapes");
    article.field("Fused", formatBytes(traffic->fusedBytes));
    article.field("Op by op", formatBytes(traffic->unfusedBytes));
}

} // namespace

void describeFailure(Article& article, const Document& document, const GuardOutcome& outcome) {
    const ir::Guard& guard = document.program().guards[outcome.guard];
    if (outcome.property.empty()) {
        article.paragraph("What differed was not recorded.");
        return;
    }
    const Html subject =
        guard.node != 0 ? html::code(checkedValue(document, guard, outcome.input)) + " " + outcome.property
        : guard.expression.empty() ? outcome.property
                                   : ir::readFailedGuard(guard.expression).subject;
    article.table({"", "Expected", "Actual"},
                  {{subject, html::code(outcome.expected),
                    html::code(html::colored(outcome.actual, theme().colors().removed))}});
    article.codeBlock(guard.expression);
    if (!outcome.actualType.empty())
        article.paragraph(html::muted("It was given: " + typeInWords(outcome.actualType) + "."));
}

void describeGuard(Article& article, const Document& document, ir::GuardId guard) {
    const ir::Guard& row = document.program().guards[guard];
    article.section("Expects");
    for (int input = 0; input < std::ssize(row.expected); ++input)
        article.field(html::code(checkedValue(document, row, input).left(28)),
                      typeInWords(row.expected[input]));
    if (const ir::GroupId group = groupAt(document, row.node))
        article.paragraph("If it passes, " + nodeLink(document, document.program().groups[group].node) +
                          " runs.");
    describeOutcomes(article, document, guard);
    describeFallback(article, document, row);
}

void describeGroup(Article& article, const Document& document, ir::GroupId group) {
    const ir::Program& program = document.program();
    const ir::Group& row = program.groups[group];
    const auto& lineage = document.index<ir::Lineage>();
    std::vector<Html> ops;
    for (const ir::NodeId member : lineage.members(row.node))
        if (const std::string& kind = lineage.latest(member)->kind;
            ir::isAten(kind) || (document.run().isCompiled() && ir::computes(kind)))
            ops.push_back(html::link(Target::Node, member, qs(ir::unqualified(kind))));
    article.section("Kernel");
    article.field("Name", html::code(row.kernel));
    article.field("Ops", html::list(ops, ", ", 40));
    article.field("Guard", row.guard ? nodeLink(document, program.guards[row.guard].node) : Html());
    article.field("Compiled in",
                  row.call ? html::link(Target::Call, row.call, concat("call ", row.call)) : Html());
    const auto& outcomes = document.trace().guardOutcomes;
    const auto letItRun = [&](const GuardOutcome& outcome) {
        return outcome.guard == row.guard && outcome.passes > 0;
    };
    if (row.guard && !document.trace().calls.empty() && document.run().origin == run::Origin::Capture &&
        std::none_of(outcomes.begin(), outcomes.end(), letItRun))
        article.field("Ran", "in no call");
    article.field("Grid", html::code(row.grid));
    article.field("Block", html::code(row.block));
    article.field("No source", row.error);
    for (const ir::KernelBuild* build : ir::buildsOf(program, group))
        article.field("On " + build->architecture,
                      (build->error.empty() ? plural(build->registers, "register") + ", " +
                                                  formatBytes(build->spillBytes) + " spilled"
                                            : build->error) +
                          html::muted(build->configuration.empty() ? "" : " · " + build->configuration));
    if (const auto use = document.index<analysis::TensorCoreEvidence>().of(row.kernel);
        use.basis > analysis::Basis::Name)
        article.field("Tensor cores",
                      concat(use.used == analysis::TensorCores::Yes ? "Yes: " : "No: ", use.evidence));
    describeTraffic(article, document, group);
    describeNeighbours(article, document, row.node);
}

} // namespace fusescope::ui::details
