#include "ui/panels/findings_panel.h"

#include "core/analysis/fusion_summary.h"
#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/ir/op_counts.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/profiler/text_run.h"
#include "core/support/text.h"
#include "ui/panels/call_states.h"
#include "ui/panels/details/pages.h"
#include "ui/panels/naming.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/page_view.h"

#include <QScrollBar>

#include <set>

namespace fusescope::ui {
namespace {

bool neverRan(const Document& document, const ir::Group& group) {
    return !document.trace().events.empty() && !document.index<Findings>().ran[group.node];
}

void summarize(Page& page, const Document& document) {
    const ir::Program& program = document.program();
    const auto& states = document.index<CallStates>();
    const profiler::Run& run = document.run();
    if (!run.error.empty())
        page.paragraph(html::icon("warning") + "The run did not complete" +
                       (run.failedNode ? ": it ended in " + nodeLink(document, run.failedNode) : Html()));
    if (document.trace().calls.empty() && !profiler::isFromText(run)) {
        page.paragraph(html::muted("This is the model as it was saved. No call has finished."));
        return;
    }
    std::size_t ops = 0;
    int unused = 0;
    for (const ir::Group& group : program.groups) {
        ops += group.ops.size();
        unused += neverRan(document, group) ? 1 : 0;
    }
    page.paragraph(html::icon(Role::Group) +
                   (program.groups.empty()
                        ? Html(profiler::isFromText(run) ? "No fusion groups" : "Nothing was fused")
                        : html::link(Target::Node, program.groups[1].node,
                                     plural(program.groups.size(), "fusion group")) +
                              (unused > 0 ? concat("; ", unused, " never ran")
                                          : " with " + plural(static_cast<std::int64_t>(ops), "op"))));
    if (profiler::isFromText(run)) {
        if (!program.guards.empty())
            page.paragraph(html::icon(Role::Guard) + html::link(Target::Node, program.guards[1].node,
                                                                plural(program.guards.size(), "guard")));
        page.paragraph(html::muted("Read from text, so it has no calls or times."));
        return;
    }
    std::vector<profiler::CallId> failing;
    for (profiler::CallId call = 1; call <= document.trace().calls.size(); ++call)
        if (!states.failures(call).empty())
            failing.push_back(call);
    page.paragraph(html::icon(Role::Guard) +
                   (failing.empty()
                        ? Html(program.guards.empty() ? "No guards, so none can fail" : "No guard failed")
                        : "Guards failed in " + html::link(Target::Call, failing.front(),
                                                           plural(std::ssize(failing), "call"))));
    page.paragraph(html::icon(Role::Profile) +
                   (states.settledAt() ? "Settles at " + html::link(Target::Call, states.settledAt(),
                                                                    concat("call ", states.settledAt()))
                                       : Html("Had not settled by the last call")));
}

void describeChecks(Page& page, const Document& document) {
    const bool canRunAgain = document.path().isEmpty() && !document.environment("model_path").isEmpty() &&
                             document.environment("variant").isEmpty();
    if (canRunAgain && !document.trace().calls.empty() && document.environment("verified").isEmpty())
        page.paragraph(html::icon("info") + "Results not checked · " +
                       html::link(Target::Verify, 0, "Verify"));
    for (const char* key : {"verified", "expected"}) {
        const QString checked = document.environment(key);
        if (checked.isEmpty())
            continue;
        const bool differ =
            std::ranges::any_of(document.run().mismatches, [key](const profiler::Mismatch& each) {
                return (each.stage == "expected") == (std::string_view(key) == "expected");
            });
        // Details has how the groups ran, which would push the findings out of sight here.
        const QString brief = checked.section(", with ", 0, 0).remove(" against an unoptimized run");
        const Colors& colors = theme().colors();
        page.paragraph(html::icon(differ ? "warning" : "check") +
                       html::colored(differ ? "Results differ" : "No difference found",
                                     differ ? colors.removed : colors.added) +
                       html::muted(". " + brief));
    }
}

void listGroups(Page& page, const Document& document) {
    const ir::Program& program = document.program();
    if (program.groups.empty())
        return;
    std::vector<Html> rows;
    std::vector<Html> unused;
    for (ir::GroupId id = 1; id <= program.groups.size(); ++id) {
        const ir::Group& group = program.groups[id];
        if (neverRan(document, group)) {
            unused.push_back(html::link(Target::Node, group.node, concat(id)));
            continue;
        }
        std::vector<std::string_view> ops;
        for (const std::string& op : group.ops)
            ops.push_back(ops.size() < 3 ? ir::unqualified(op) : "…");
        ops.resize(std::min<std::size_t>(ops.size(), 4));
        std::vector<std::string> facts{ir::sourceLabel(program, group.node),
                                       std::string(analysis::directionOf(program, group))};
        if (ir::enclosingPlan(program, group.plan, ir::PlanKind::Fallback) != 0)
            facts.emplace_back("in a fallback");
        const double runs = document.index<Findings>().runsPerCall[id];
        if (!analysis::kernelFault(program, id).empty())
            facts.emplace_back("fails to compile");
        else if (runs > 0 && runs != 1)
            facts.push_back(analysis::formatAverage(runs) + " runs a call");
        std::erase(facts, "");
        rows.push_back(html::link(Target::Node, group.node, concat("Group ", id)) + " " + join(ops, ", ") +
                       html::muted(facts.empty() ? "" : " · " + join(facts, " · ")));
    }
    page.section("Fused");
    page.paragraph(html::list(rows, "\n", 200));
    if (!unused.empty())
        page.paragraph(html::muted("Never ran, as in an unrolled loop's spare copies: ") +
                       html::list(unused, ", ", 200));
}

/// Text does not say why an op is in no group, so this only counts them.
void listUnfusedOps(Page& page, const Document& document) {
    std::vector<Html> rows;
    for (const ir::OpCount& ops : ir::countOps(document.program()))
        if (!ops.unfused.empty())
            rows.push_back(html::link(Target::Node, ops.unfused.front(), ops.kind) +
                           html::muted(" × " + qs(formatCount(std::ssize(ops.unfused)))));
    if (rows.empty())
        return;
    page.section(document.program().groups.empty() ? "Ops" : "Not fused");
    page.paragraph(html::list(rows, "\n"));
}

void listRefusals(Page& page, const Document& document) {
    const auto& byReason = document.index<Findings>().unfused;
    if (!byReason.empty())
        page.section("Not fused");
    for (const auto& [reason, nodes] : byReason) {
        std::vector<Html> kinds;
        std::set<std::string_view> seen;
        for (const ir::NodeId node : nodes)
            if (const ir::Node* row = document.index<ir::Lineage>().latest(node);
                row && seen.insert(row->kind).second)
                kinds.push_back(html::link(Target::Node, node, qs(ir::unqualified(row->kind))));
        page.paragraph(reasonInWords(reason) + html::muted(concat(" (", nodes.size(), "): ")) +
                       html::list(kinds, ", ", 40));
    }
}

/// How much of a finding is shown.
enum class Extent { Title, Text, EveryPlace };

void describeEvidence(Page& page, const Document& document, Id number, Extent extent) {
    const analysis::Finding& finding = document.index<Findings>().all[number - 1];
    std::vector<Html> places;
    for (const ir::NodeId node : finding.nodes) {
        const ir::Program& program = document.program();
        const std::string module = ir::modulePath(program, ir::moduleOf(program, node));
        places.push_back(nodeLink(document, node) + " " +
                         html::muted(module.empty() ? ir::sourceLabel(program, node) : module));
    }
    if (constexpr std::size_t few = 5; extent != Extent::EveryPlace && places.size() > few + 1) {
        places.resize(few);
        places.push_back(
            html::link(Target::Finding, number, concat("and ", finding.nodes.size() - few, " more")));
    }
    std::vector<Html> evidence{html::list(places, "\n", 500)};
    if (finding.call)
        evidence.push_back(html::link(Target::Call, finding.call, concat("Call ", finding.call)));
    if (finding.event)
        evidence.push_back(html::link(Target::Event, finding.event, "Show on the timeline"));
    std::erase_if(evidence, [](const Html& each) { return each.isEmpty(); });
    page.paragraph(html::list(evidence, "\n"));
}

void describeFinding(Page& page, const Document& document, Id number, Extent extent) {
    const bool whole = extent != Extent::Title;
    const analysis::Finding& finding = document.index<Findings>().all[number - 1];
    page.rule();
    page.paragraph(html::link(
        Target::Finding, number,
        html::strong(whole ? html::colored(finding.title, theme().colors().text) : Html(finding.title))));
    std::vector<Html> facts;
    if (const std::string stake = analysis::stakeInWords(document.run(), finding); !stake.empty())
        facts.push_back(html::colored(stake, theme().colors().changed));
    if (!finding.source.empty())
        facts.push_back(html::muted(finding.source));
    page.paragraph(html::list(facts, html::muted(" · ")));
    if (!whole)
        return;
    page.paragraph(finding.message);
    if (!finding.advice.empty())
        page.paragraph(html::strong("Try: ") + finding.advice);
    describeEvidence(page, document, number, extent);
}

} // namespace

Findings::Findings(const profiler::Run& run)
    : all(analysis::findingsOf(run)), ran(run.program.nodes.size() + 1),
      unfused(analysis::unfusedOps(run).byReason), runsPerCall(analysis::groupRunsPerCall(run)) {
    for (const profiler::Event& event : run.trace.events)
        ran[event.node] = true;
}

FindingsPanel::FindingsPanel(Selection& selection) : Panel(selection), view_(new PageView) {
    view_->setAccessibleName("Findings");
    stack(this, {view_});
    connect(view_, &PageView::followed, this, [this](Target target, Id id) {
        if (target == Target::Finding)
            open(id);
        else
            emit followed(target, id);
    });
}

void FindingsPanel::rebuild() {
    if (std::exchange(shown_, selection().document()).lock() != selection().document())
        open_ = document().run().mismatches.empty() ? 0 : 1;
    const auto count = static_cast<Id>(document().index<Findings>().all.size());
    const bool graphless = program().passes.empty();
    const Id whole = open_ ? 0 : roomFor();
    Page page;
    if (graphless)
        page.title(document().run().name, document().timesLabel());
    else
        summarize(page, document());
    if (graphless && !document().run().error.empty())
        page.paragraph(html::icon("warning") + document().run().error);
    describeChecks(page, document());
    for (const std::string& warning : document().run().warnings)
        page.paragraph(html::icon("warning") + warning);
    for (Id finding = 1; finding <= count; ++finding)
        describeFinding(page, document(), finding,
                        finding == open_ ? Extent::EveryPlace
                                         : (finding <= whole ? Extent::Text : Extent::Title));
    if (count == 0 && !document().trace().events.empty() && document().run().error.empty()) {
        page.rule();
        page.paragraph(html::muted("No findings."));
    }
    listGroups(page, document());
    listRefusals(page, document());
    if (profiler::isFromText(document().run()))
        listUnfusedOps(page, document());
    // Without graphs there is no Details panel to say this.
    if (graphless)
        details::describeEnvironment(page, document());
    view_->setPage(page);
}

/// How many findings can be shown whole with every title still in sight, by an estimate of their lines.
Id FindingsPanel::roomFor() const {
    const std::vector<analysis::Finding>& all = document().index<Findings>().all;
    const auto linesOf = [this](const std::string& text) {
        return 1 + fontMetrics().horizontalAdvance(qs(text)) / std::max(width() - 60, 1);
    };
    int left = height() / (fontMetrics().height() + 2) - 5;
    for (const analysis::Finding& finding : all)
        left -= linesOf(finding.title) + 2;
    Id count = 0;
    for (const analysis::Finding& finding : all) {
        left -= linesOf(finding.message) + linesOf(finding.advice) +
                std::min<int>(static_cast<int>(finding.nodes.size()), 7);
        count += left >= 0 || all.size() == 1 ? 1 : 0;
    }
    return count;
}

void FindingsPanel::resizeEvent(QResizeEvent* event) {
    Panel::resizeEvent(event);
    if (!open_)
        invalidate();
}

void FindingsPanel::open(Id finding) {
    const int scrolled = view_->verticalScrollBar()->value();
    open_ = finding;
    rebuild();
    view_->verticalScrollBar()->setValue(scrolled);
    const analysis::Finding& chosen = document().index<Findings>().all.at(finding - 1);
    selection().selectPlan(chosen.plan);
    if (chosen.call)
        emit followed(Target::Call, chosen.call);
    if (!chosen.nodes.empty())
        emit followed(Target::Node, chosen.nodes.front());
    else if (chosen.event)
        emit followed(Target::Event, chosen.event);
}

} // namespace fusescope::ui
