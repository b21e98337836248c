#include "ui/panels/details/pages.h"

#include "core/analysis/kernels.h"
#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/ir/source.h"
#include "core/ir/tensor_type.h"
#include "core/support/text.h"
#include "ui/panels/costs.h"
#include "ui/panels/naming.h"

namespace fusescope::ui::details {
namespace {

constexpr int mostValues = 24;

void describeFusion(Page& page, const Document& document, ir::NodeId node, ir::PlanId plan) {
    const ir::Program& program = document.program();
    if (const ir::GroupId group = document.index<ir::Lineage>().groupOf(node)) {
        if (program.groups[group].node == node) {
            describeGroup(page, document, group);
        } else {
            page.section("Fused");
            page.paragraph(html::icon(Role::Group) + "Part of " +
                           nodeLink(document, program.groups[group].node) + ".");
        }
        return;
    }
    for (const ir::Refusal& refusal : program.refusals) {
        if (refusal.node == node && refusal.plan == plan) {
            page.section("Why it is not fused");
            page.paragraph(html::strong(reasonInWords(refusal.reason) + ". ") + refusal.detail);
        }
    }
}

/// The node's GPU work in one call, each a link.
std::vector<Html> gpuWork(const profiler::Trace& trace, ir::NodeId node, profiler::CallId call) {
    std::map<profiler::CallId, std::vector<profiler::EventId>> byCall;
    for (profiler::EventId id = 1; id <= trace.events.size(); ++id)
        if (trace.events[id].node == node && trace.events[id].onGpu() &&
            (!call || trace.events[id].call == call))
            byCall[trace.events[id].call].push_back(id);
    std::vector<Html> links;
    if (byCall.empty())
        return links;
    for (const profiler::EventId id : byCall.rbegin()->second) {
        const profiler::Event& event = trace.events[id];
        links.push_back(html::link(Target::Event, id, analysis::shortKernelName(trace.names[event.name])) +
                        html::muted(" " + formatDuration(event.durationNs())));
    }
    return links;
}

void describeCost(Page& page, const Document& document, ir::NodeId node, profiler::CallId call) {
    const analysis::NodeCosts ofCall =
        call ? analysis::nodeCosts(document.trace(), {{call}}) : analysis::NodeCosts();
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
    page.section(call ? QString("Time in call %1").arg(call) : "Mean time in a steady call");
    page.field("CPU", timeAndShare(own.hostNs, all.hostNs));
    page.field("GPU", timeAndShare(own.gpuNs, all.gpuNs));
    if (own.launches > 0)
        page.field("Launched", html::list(gpuWork(document.trace(), node, call), "\n"));
    if (!members.empty() && document.run().device == profiler::Device::Preview)
        page.paragraph(html::muted("Its ops ran one by one on the CPU; this is not the kernel's time."));
}

void describeValues(Page& page, const Document& document, const ir::Node& node) {
    const auto& types = document.index<ir::ValueTypes>();
    const auto list = [&](const QString& heading, const auto& values, auto idOf) {
        if (values.empty())
            return;
        page.section(heading);
        for (int at = 0; at < std::min<int>(static_cast<int>(values.size()), mostValues); ++at)
            page.field(html::code("%" + qs(document.program().values[idOf(values[at])]).left(28)),
                       html::code(ir::shortType(types.of(values[at]))));
        if (values.size() > mostValues)
            page.paragraph(html::muted(concat("and ", values.size() - mostValues, " more")));
    };
    list("Inputs", node.inputs, [](ir::ValueId value) { return value; });
    list("Outputs", node.outputs, [](const ir::Output& output) { return output.value; });
    if (!node.attributes.empty())
        page.section("Attributes");
    constexpr int longest = 400;
    for (const ir::Attribute& attribute : node.attributes)
        page.field(attribute.name, html::code(qs(attribute.value).left(longest) +
                                              (attribute.value.size() > longest ? "…" : "")));
}

Html whatHappened(const Document& document, const ir::HistoryStep& step) {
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
        return "changed";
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

void describeSource(Page& page, const Document& document, ir::NodeId node) {
    const ir::LocationId frame = ir::userFrame(document.program(), node);
    if (!frame)
        return;
    const std::string& function = document.program().locations[frame].function;
    page.paragraph(html::link(Target::Source, frame, ir::locationLabel(document.program(), frame)) +
                   html::muted(function.empty() ? "" : " in " + function));
    page.codeBlock(qs(ir::sourceLine(document.program(), frame)));
}

void describeHistory(Page& page, const Document& document, ir::NodeId node) {
    page.section("History");
    for (const ir::HistoryStep& step : document.index<ir::Lineage>().history(node))
        page.paragraph(html::link(Target::Pass, step.pass, passTitle(document.program(), step.pass)) + ": " +
                       whatHappened(document, step));
}

void describeNode(Page& page, const Document& document, ir::NodeId node, ir::PlanId plan,
                  profiler::CallId call) {
    const ir::Program& program = document.program();
    const ir::Node* row = document.index<ir::Lineage>().latest(node);
    const QString title = nodeTitle(document, node);
    std::vector<Html> subtitle;
    if (row && qs(row->kind) != title)
        subtitle.emplace_back(row->kind);
    if (const QString module = moduleTitle(program, node); !module.isEmpty())
        subtitle.emplace_back("in " + module);
    page.title(html::icon(nodeRole(document, node)) + title, html::list(subtitle, " "));
    describeSource(page, document, node);
    if (node == document.run().failedNode) {
        page.section("The run ended here");
        page.codeBlock(html::colored(document.run().error, theme().colors().removed));
    }
    if (const ir::GuardId guard = guardAt(document, node))
        describeGuard(page, document, guard);
    describeFusion(page, document, node, plan);
    describeCost(page, document, node, call);
    if (row) {
        describeValues(page, document, *row);
        describeHistory(page, document, node);
    }
}

} // namespace fusescope::ui::details
