#include "ui/details/details.h"

#include "core/analysis/facts/roofline.h"
#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/names/kernels.h"
#include "core/analysis/sums/cache.h"
#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/ir/tensor_type.h"
#include "core/support/text.h"
#include "ui/model/costs.h"
#include "ui/widgets/naming.h"

#include <cmath>

namespace fusescope::ui::details {
namespace {

constexpr std::size_t mostValues = 24;

void describeFusion(Article& article, const Document& document, ir::NodeId node, ir::PlanId plan) {
    const ir::Program& program = document.program();
    if (const ir::GroupId group = document.index<ir::Lineage>().groupOf(node)) {
        if (program.groups[group].node == node) {
            describeGroup(article, document, group);
        } else {
            article.section("Fused");
            article.paragraph(html::icon(Role::Group) + "Part of " +
                              nodeLink(document, program.groups[group].node) + ".");
        }
        return;
    }
    for (const ir::Refusal& refusal : program.refusals) {
        if (refusal.node == node && refusal.plan == plan) {
            article.section("Why it is not fused");
            article.paragraph(html::strong(reasonInWords(refusal.reason) + ". ") + refusal.detail);
        }
    }
}

/// The node's GPU work in one call, each a link.
std::vector<Html> gpuWork(const Document& document, ir::NodeId node, run::CallId call) {
    const run::Trace& trace = document.trace();
    const auto& evidence = document.index<analysis::TensorCoreEvidence>();
    std::optional<run::CallId> last;
    for (const analysis::Sums::Row& row : analysis::sumsOver(document.run(), {}).rows)
        if (row.node == node && row.onGpu())
            last = std::max(last.value_or(0), row.lastCall);
    if (!last)
        return {};
    call = call != 0 ? call : *last;
    std::vector<run::EventId> works;
    trace.events.forEachOnPages(
        analysis::pagesOf(document.run(), call != 0 ? analysis::Scope{{call}} : analysis::Scope()),
        [&](run::EventId id, const run::Event& event) {
            if (event.node == node && event.onGpu() && event.call == call)
                works.push_back(id);
        });
    std::vector<Html> links;
    for (const run::EventId id : works) {
        const run::Event& event = trace.events[id];
        links.push_back(
            html::link(Target::Event, id, analysis::shortKernelName(trace.names[event.name])) +
            html::muted(concat(document.run().gpuMeasured ? ' ' + formatDuration(event.durationNs()) : "",
                               evidence.remarkOn(trace.names[event.name]))));
        if (const run::KernelFacts* counters = evidence.countersOf(trace.names[event.name]))
            for (const auto& [name, figure] : analysis::countersInWords(*counters))
                links.back() += html::muted(concat('\n', name, ": ", figure));
    }
    return links;
}

void describeCost(Article& article, const Document& document, ir::NodeId node, run::CallId call) {
    const analysis::NodeCosts ofCall =
        call ? analysis::nodeCosts(document.run(), {{call}}) : analysis::NodeCosts();
    const analysis::NodeCosts& costs = call ? ofCall : document.index<SteadyCosts>().nodes();
    const auto members = document.index<ir::Lineage>().members(node);
    analysis::NodeCost own;
    analysis::NodeCost all;
    for (const auto& [each, cost] : costs) {
        all += cost;
        if (each == node || std::find(members.begin(), members.end(), each) != members.end())
            own += cost;
    }
    if (own.hostNs <= 0 && own.gpuNs <= 0)
        return;
    const auto timeAndShare = [](double time, double total) {
        return time > 0
                   ? Html(duration(time)) + html::muted(" · " + formatShare(time / total) + " of all nodes")
                   : Html();
    };
    if (document.run().isVirtual()) {
        if (own.launches == 0)
            return;
        article.section(call ? QString("Launches in call %1").arg(call) : "Launches in a steady call");
    } else {
        article.section(call ? QString("Time in call %1").arg(call) : "Mean time in a steady call");
        article.field("CPU", timeAndShare(own.hostNs, all.hostNs));
    }
    article.field("GPU", timeAndShare(own.gpuNs, all.gpuNs));
    if (own.launches > 0)
        article.field("Launched", html::list(gpuWork(document, node, call), "\n"));
    if (!members.empty() && document.run().device == run::Device::Preview && !document.run().isVirtual())
        article.paragraph(html::muted("Its ops ran one by one on the CPU; this is not the kernel's time."));
    const ir::Node* row = document.index<ir::Lineage>().latest(node);
    if (!document.run().gpuMeasured && row && analysis::isLibraryOp(row->kind))
        article.paragraph(
            html::muted("Which kernels it launches, and whether they use tensor cores, shows only on a "
                        "GPU. Name a host that has one in Settings, or open a trace from one."));
}

void describeBound(Article& article, const Document& document, ir::NodeId node) {
    const analysis::Roofline::Point* point = document.index<analysis::Roofline>().find(node);
    if (point == nullptr)
        return;
    article.section("FLOPs and memory traffic");
    article.field("Arithmetic", analysis::formatOperations(point->operations));
    article.field("Traffic", formatBytes(std::llround(point->bytes)));
    if (point->ns > 0) {
        article.field("Achieved", formatBandwidth(std::llround(point->bytes), point->ns));
        article.paragraph(point->verdict());
    }
}

/// The node that last made each value. A Document's index.
struct Producers {
    explicit Producers(const ir::Program& program) : of(program.values.size() + 1) {
        for (const ir::Node& node : program.versions)
            for (const ir::Output& output : node.outputs)
                of[output.value] = &node;
    }
    std::vector<const ir::Node*> of;
};

QString cutShort(const QString& text, qsizetype longest) {
    return text.size() > longest ? text.left(longest) + "…" : text;
}

/// What the graph folds out of sight: "[2, 2]" for a constant, "conv1.weight" for an attribute, else nothing.
QString knownValue(const Producers& producers, ir::ValueId value, int depthLeft) {
    const ir::Node* node = producers.of[value];
    if (!node || depthLeft == 0)
        return {};
    if (node->kind == ir::kind::constant)
        return node->attributes.empty() ? "None" : cutShort(qs(node->attributes.front().value), 40);
    const bool list = node->kind == ir::kind::listConstruct && node->inputs.size() <= 8;
    if (!list &&
        (node->inputs.size() != 1 || (node->kind != ir::kind::getAttr && !ir::isProfile(node->kind))))
        return {};
    QStringList parts;
    for (const ir::ValueId input : node->inputs)
        parts << knownValue(producers, input, list ? std::min(depthLeft - 1, 2) : depthLeft - 1);
    if (list)
        return parts.contains("") ? QString() : '[' + parts.join(", ") + ']';
    if (node->kind == ir::kind::getAttr)
        parts << qs(ir::attribute(*node, "name"));
    parts.removeAll("");
    return parts.join('.');
}

void describeValue(Article& article, const Document& document, ir::ValueId value, const QString& known) {
    const std::string type = ir::shortType(document.index<ir::ValueTypes>().of(value));
    article.field(html::code("%" + cutShort(qs(document.program().values[value]), 20)),
                  html::code(type + html::colored(known.isEmpty() || known == "None" ? "" : " = " + known,
                                                  theme().colors().literal)));
}

void describeValues(Article& article, const Document& document, const ir::Node& node) {
    const auto list = [&](const QString& heading, std::size_t count, const auto& describe) {
        if (count > 0)
            article.section(heading);
        for (std::size_t at = 0; at < std::min(count, mostValues); ++at)
            describe(at);
        if (count > mostValues)
            article.paragraph(html::muted(concat("and ", count - mostValues, " more")));
    };
    list("Inputs", node.inputs.size(), [&](std::size_t at) {
        describeValue(article, document, node.inputs[at],
                      knownValue(document.index<Producers>(), node.inputs[at], 16));
    });
    list("Outputs", node.outputs.size(),
         [&](std::size_t at) { describeValue(article, document, node.outputs[at].value, {}); });
    list("Attributes", node.attributes.size(), [&](std::size_t at) {
        article.field(node.attributes[at].name, html::code(cutShort(qs(node.attributes[at].value), 400)));
    });
}

std::string whatChanged(const ir::Node& was, const ir::Node& now) {
    if (was.kind != now.kind)
        return "became " + now.kind;
    const auto sameValue = [](const ir::Output& first, const ir::Output& second) {
        return first.value == second.value;
    };
    std::vector<std::string> parts;
    if (was.inputs != now.inputs)
        parts.emplace_back("inputs");
    if (was.outputs != now.outputs)
        parts.emplace_back(std::ranges::equal(was.outputs, now.outputs, sameValue) ? "types" : "outputs");
    if (was.attributes != now.attributes)
        parts.emplace_back("attributes");
    return parts.empty() ? "changed" : "its " + join(parts, " and ") + " changed";
}

Html whatHappened(const Document& document, const ir::HistoryStep& step, ir::VersionId before) {
    using What = ir::HistoryStep::What;
    const Html others = nodeLinks(document, step.others);
    const Html from = others.isEmpty() ? Html() : " from " + others;
    switch (step.what) {
    case What::Appeared:
        return "first seen in " + planTitle(document, document.program().passes[step.pass].plan) +
               (others.isEmpty() ? Html() : "," + from);
    case What::Created:
        return html::colored("made", theme().colors().added) + from;
    case What::Changed:
        return whatChanged(document.program().versions[before], document.program().versions[step.version]);
    case What::Moved:
        return "moved to another block";
    case What::Fused:
        return "taken into " + others;
    case What::Removed:
        break;
    }
    return others.isEmpty() ? html::colored("removed", theme().colors().removed) : "replaced by " + others;
}

} // namespace

Html nodeLinks(const Document& document, std::span<const ir::NodeId> nodes) {
    std::vector<Html> links;
    for (const ir::NodeId node : nodes)
        links.push_back(nodeLink(document, node));
    return html::list(links, ", ");
}

void describeSource(Article& article, const Document& document, ir::NodeId node) {
    const ir::LocationId frame = ir::userFrame(document.program(), node);
    if (!frame)
        return;
    const std::string& function = document.program().locations[frame].function;
    article.paragraph(html::link(Target::Source, frame, ir::locationLabel(document.program(), frame)) +
                      html::muted(function.empty() ? "" : " in " + function));
    article.codeBlock(qs(ir::sourceLine(document.program(), frame)));
}

void describeHistory(Article& article, const Document& document, ir::NodeId node) {
    article.section("History");
    std::map<ir::PlanId, ir::VersionId> versions;
    for (const ir::HistoryStep& step : document.index<ir::Lineage>().history(node)) {
        const ir::VersionId before =
            std::exchange(versions[document.program().passes[step.pass].plan], step.version);
        article.paragraph(html::link(Target::Pass, step.pass, passTitle(document.program(), step.pass)) +
                          ": " + whatHappened(document, step, before));
    }
}

void describeNode(Article& article, const Document& document, ir::NodeId node, ir::PlanId plan,
                  run::CallId call) {
    const ir::Program& program = document.program();
    const ir::Node* row = document.index<ir::Lineage>().latest(node);
    if (document.run().isCompiled() && plan && node == ir::startOfPlan(program, plan)) {
        describePlan(article, document, plan);
        return describeValues(article, document, *row);
    }
    const QString title = nodeTitle(document, node);
    std::vector<Html> subtitle;
    if (row && qs(row->kind) != title)
        subtitle.emplace_back(row->kind);
    if (const QString module = moduleTitle(program, node); !module.isEmpty())
        subtitle.emplace_back("in " + module);
    article.title(html::icon(nodeRole(document, node)) + title, html::list(subtitle, " "));
    describeSource(article, document, node);
    describeHeldMemory(article, document, node);
    if (node == document.run().failedNode) {
        article.section("The run ended here");
        article.codeBlock(html::colored(document.run().error, theme().colors().removed));
    }
    if (const ir::GuardId guard = guardAt(document, node))
        describeGuard(article, document, guard);
    if (row && ir::isGraphBreak(*row))
        return describeBreaks(article, document, plan);
    if (row && !ir::libraryCalledBy(*row).empty()) {
        article.section("Library call");
        article.paragraph("Inductor generates no kernel for it, and calls " +
                          html::code(qs(ir::libraryCalledBy(*row))) + ".");
    }
    describeFusion(article, document, node, plan);
    describeCost(article, document, node, call);
    describeBound(article, document, node);
    if (row) {
        describeValues(article, document, *row);
        describeHistory(article, document, node);
    }
}

} // namespace fusescope::ui::details
