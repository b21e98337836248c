#include "ui/panels/findings_panel.h"

#include "core/analysis/facts/fusion_summary.h"
#include "core/analysis/memory/memory_use.h"
#include "core/analysis/summary.h"
#include "core/analysis/trial.h"
#include "core/ir/kinds.h"
#include "core/ir/lineage.h"
#include "core/ir/op_counts.h"
#include "core/ir/passes.h"
#include "core/ir/source.h"
#include "core/support/text.h"
#include "ui/details/details.h"
#include "ui/widgets/article_view.h"
#include "ui/widgets/call_looks.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QScrollBar>
#include <algorithm>
#include <span>

namespace fusescope::ui {
namespace {

/// A Document's index.
struct Headlines {
    explicit Headlines(const Document& document)
        : sentences(document.overview().headlines()),
          launches(document.run().isImported() ? std::nullopt : analysis::settledLaunches(document.run())) {}
    std::vector<std::string> sentences;
    std::optional<analysis::Launches> launches;
};

void summarize(Article& article, const Document& document) {
    const run::Run& run = document.run();
    if (!run.error.empty())
        article.paragraph(html::icon("warning") + "The run did not complete" +
                          (run.failedNode ? ": it ended in " + nodeLink(document, run.failedNode) : Html()));
    constexpr std::array icons{Role::Profile, Role::Group, Role::Break, Role::Guard, Role::Profile};
    for (const analysis::SummaryLine& line : analysis::summaryOf(document.overview())) {
        const auto [target, id] = line.node != 0   ? std::pair(Target::Node, line.node)
                                  : line.plan != 0 ? std::pair(Target::Plan, line.plan)
                                                   : std::pair(Target::Call, line.call);
        article.paragraph(line.topic == analysis::SummaryLine::Topic::Remark
                              ? html::muted(line.before)
                              : html::icon(icons.at(static_cast<std::size_t>(line.topic))) + line.before +
                                    (id != 0 ? html::link(target, id, line.link) : Html()) + line.after);
    }
}

bool namesModel(const Document& document) {
    return document.run().origin == run::Origin::Capture && !document.run().setup.modelPath.empty() &&
           document.run().setup.variant.empty();
}

/// The banner and Details have the whole of a trial, which is too long for here.
void describeHeadlines(Article& article, const Document& document) {
    if (analysis::fatalRefusalOf(document.run()) != nullptr) // Its finding needs the room.
        return;
    const bool isTry = analysis::runBefore(document.runs(), document.run()) != nullptr;
    const std::vector<std::string>& sentences = document.index<Headlines>().sentences;
    for (std::size_t at = isTry ? 1 : 0; at < sentences.size(); ++at)
        article.paragraph(sentences[at]);
    if (isTry)
        article.paragraph(html::link(Target::RunBefore, 0, "Compare with the run before"));
}

void describeLaunches(Article& article, const Document& document, bool isOpen) {
    const std::optional<analysis::Launches>& launches = document.index<Headlines>().launches;
    if (!launches || launches->kernels + launches->waits == 0 ||
        analysis::fatalRefusalOf(document.run()) != nullptr)
        return;
    article.paragraph(html::link(Target::Launches, 0, isOpen ? "Hide the lines" : "Show launches by line"));
    if (!isOpen)
        return;
    std::vector<Html> rows;
    for (const analysis::LaunchPlace& place : analysis::launchPlaces(document.run())) {
        const analysis::Launches& made = place.launches;
        rows.push_back(html::link(Target::Event, place.example, place.place) + " " +
                       (made.kernels > 0 ? made.inWords() : plural(made.waits, "wait")) +
                       html::muted(" · " + place.what));
    }
    article.paragraph(html::list(rows, "\n", 200));
}

void describeChecks(Article& article, const Document& document) {
    const run::Run& run = document.run();
    if (!document.trace().calls.empty() && !run.isVerified()) {
        if (namesModel(document))
            article.paragraph(html::icon("info") + "Results not checked · " +
                              html::link(Target::Verify, 0, "Verify"));
        else if (run.origin == run::Origin::Record)
            article.paragraph(html::icon("info") + "Results not checked");
    }
    for (const run::Check& check : run.checks) {
        const bool isOfFile = check.against == run::Check::Against::File;
        const bool differ = std::ranges::any_of(run.mismatches, [&](const run::Mismatch& each) {
            return (each.stage == "expected") == isOfFile;
        });
        // Details has how the groups ran, which would push the findings out of sight here.
        const std::string brief = isOfFile ? concat(check.compared, " against ", check.file) : check.compared;
        const Colors& colors = theme().colors();
        article.paragraph(html::icon(differ ? "warning" : "check") +
                          html::colored(differ ? "Results differ" : "No difference found",
                                        differ ? colors.removed : colors.added) +
                          html::muted(". Checked: " + brief));
    }
}

void listGroups(Article& article, const Document& document) {
    const ir::Program& program = document.program();
    if (program.groups.empty())
        return;
    std::vector<Html> rows;
    std::vector<Html> unused;
    for (ir::GroupId id = 1; id <= program.groups.size(); ++id) {
        const ir::Group& group = program.groups[id];
        const analysis::Overview::Group& summary = document.overview().groups[id];
        if (summary.neverRan) {
            unused.push_back(html::link(Target::Node, group.node, concat(id)));
            continue;
        }
        std::vector<std::string_view> ops = summary.ops;
        ops.resize(std::min<std::size_t>(ops.size(), 3));
        ops.resize(std::min<std::size_t>(summary.ops.size(), 4), "…");
        std::vector<std::string> facts{summary.source, std::string(summary.direction)};
        if (ir::enclosingPlan(program, group.plan, ir::PlanKind::Fallback) != 0)
            facts.emplace_back("in a fallback");
        if (const ir::PlanId frame = ir::enclosingPlan(program, group.plan, ir::PlanKind::Frame);
            frame != 0 && program.plans[frame].recompilation > 0)
            facts.emplace_back("recompiled");
        const double runs = summary.runsPerCall;
        if (!summary.fault.empty())
            facts.emplace_back("fails to compile");
        else if (runs > 0 && runs != 1)
            facts.push_back(analysis::formatAverage(runs) + " runs per call");
        std::erase(facts, "");
        rows.push_back(html::link(Target::Node, group.node, concat("Group ", id)) + " " + join(ops, ", ") +
                       html::muted(facts.empty() ? "" : " · " + join(facts, " · ")));
    }
    article.section("Fused");
    article.paragraph(html::list(rows, "\n", 200));
    if (!unused.empty())
        article.paragraph(html::muted(document.run().isCompiled()
                                          ? "Never ran: "
                                          : "Never ran, as in an unrolled loop's spare copies: ") +
                          html::list(unused, ", ", 200));
}

/// Text does not say why an op is in no group, so this only counts them.
void listUnfusedOps(Article& article, const Document& document) {
    std::vector<Html> rows;
    for (const ir::OpCount& ops : ir::countOps(document.program()))
        if (!ops.unfused.empty())
            rows.push_back(html::link(Target::Node, ops.unfused.front(), ops.kind) +
                           html::muted(" × " + qs(formatCount(std::ssize(ops.unfused)))));
    if (rows.empty())
        return;
    article.section(document.program().groups.empty() ? "Ops" : "Not fused");
    article.paragraph(html::list(rows, "\n"));
}

void listRefusals(Article& article, const Document& document) {
    if (!document.overview().unfused.empty())
        article.section(document.run().isCompiled() ? "Kernels not fused" : "Not fused");
    for (const analysis::Overview::Unfused& unfused : document.overview().unfused) {
        std::vector<Html> kinds;
        for (const auto& kind : unfused.kinds)
            kinds.push_back(html::link(Target::Node, kind.first, qs(kind.name)));
        article.paragraph(reasonInWords(std::string(unfused.reason)) +
                          html::muted(concat(" (", unfused.count, "): ")) + html::list(kinds, ", ", 40));
    }
}

/// Beside the graphs this panel is narrow, and the headlines would push every finding out of sight.
bool findingsLead(const Document& document) {
    return !document.program().passes.empty() && document.run().origin != run::Origin::Trace &&
           !document.overview().findings.empty();
}

/// How much of a finding is shown.
enum class Extent { Title, Text, EveryPlace };

/// To the tab that shows what a finding rests on, if the session has that tab.
Html linkToTab(const Document& document, const analysis::Finding& finding) {
    const auto isAmong = [&](std::initializer_list<std::string_view> codes) {
        return std::ranges::count(codes, finding.code) > 0;
    };
    const auto link = [](LinkedTab tab, const char* text) {
        return html::link(Target::Tab, static_cast<Id>(tab), text);
    };
    if (isAmong({"collective-stall", "ranks-diverge", "slow-rank", "exposed-communication"}) &&
        !document.overview().job->ranks.empty() && !document.run().isText())
        return link(LinkedTab::Job, "Show all ranks");
    if (isAmong({"out-of-memory", "memory-growth", "fragmentation", "large-activations"}) &&
        !document.trace().allocations.spans.empty())
        return link(LinkedTab::Memory, "Show the memory");
    if (isAmong({"cache-miss", "cache-bypass", "slow-kernel-build", "slow-warmup"}) &&
        !document.program().compileTimes.empty())
        return link(LinkedTab::StartUp, "Show the compile times");
    if (isAmong({"far-from-roof"}) && !document.program().passes.empty())
        return link(LinkedTab::Roofline, "Show the roofline");
    return finding.saving.ns >= 1 && document.overview().estimate
               ? link(LinkedTab::Estimate, "Show the estimate")
               : Html();
}

void describeEvidence(Article& article, const Document& document, Id number, Extent extent) {
    const analysis::Finding& finding = document.overview().findings[number - 1];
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
    evidence.push_back(linkToTab(document, finding));
    std::erase_if(evidence, [](const Html& each) { return each.isEmpty(); });
    article.paragraph(html::list(evidence, "\n"));
}

void describeFinding(Article& article, const Document& document, Id number, Extent extent) {
    const bool whole = extent != Extent::Title;
    const analysis::Finding& finding = document.overview().findings[number - 1];
    article.rule();
    article.paragraph(html::link(
        Target::Finding, number,
        html::strong(whole ? html::colored(finding.title, theme().colors().text) : Html(finding.title))));
    std::vector<Html> facts;
    if (const std::string stake = analysis::stakeInWords(document.run(), finding); !stake.empty())
        facts.push_back(html::colored(stake, theme().colors().changed));
    if (!finding.source.empty())
        facts.push_back(html::muted(finding.source));
    article.paragraph(html::list(facts, html::muted(" · ")));
    if (whole) {
        article.paragraph(finding.message);
        if (!finding.advice.empty())
            article.paragraph(html::strong("Try: ") + finding.advice);
    }
    if ((namesModel(document) || document.run().origin == run::Origin::Record) &&
        !finding.setting.first.empty())
        article.paragraph(
            html::button(Target::Try, number, "Try this") +
            html::muted(concat(" with ", analysis::settingInWords(finding.setting),
                               finding.saving.ns >= 1 ? ", to save up to " + finding.saving.brief() : "")));
    else if (namesModel(document) && whole && !finding.source.empty())
        article.paragraph(html::button(Target::RunAgain, number, "Run again") +
                          html::muted(" after your edit"));
    if (whole)
        describeEvidence(article, document, number, extent);
}

} // namespace

FindingsPanel::FindingsPanel(Selection& selection) : Panel(selection), view_(new ArticleView) {
    view_->setAccessibleName("Findings");
    stack(this, {view_});
    connect(view_, &ArticleView::followed, this, [this](Target target, Id id) {
        if (target == Target::Finding)
            open(id);
        else if (target == Target::Launches)
            toggleLaunches();
        else
            emit followed(target, id);
    });
}

void FindingsPanel::rebuild() {
    if (std::exchange(shown_, selection().document()).lock() != selection().document())
        open_ = document().overview().job->findings.empty() && document().run().mismatches.empty() &&
                        analysis::fatalRefusalOf(document().run()) == nullptr
                    ? 0
                    : 1;
    const auto count = static_cast<Id>(document().overview().findings.size());
    const bool graphless = program().passes.empty();
    const bool isTrace = document().run().origin == run::Origin::Trace;
    const Id whole = open_ ? 0 : roomFor();
    Article article;
    if (graphless)
        article.title(fontMetrics().elidedText(qs(document().run().name), Qt::ElideMiddle, width() * 6 / 10),
                      document().timesLabel());
    else
        summarize(article, document());
    if (graphless && !document().run().error.empty())
        article.paragraph(html::icon("warning") + document().run().error);
    describeChecks(article, document());
    const auto describeRun = [&] {
        describeHeadlines(article, document());
        describeLaunches(article, document(), showsLaunches_);
        for (const std::string& warning : document().run().warnings)
            article.paragraph(html::icon("warning") + warning);
    };
    if (!findingsLead(document()))
        describeRun();
    for (Id finding = 1; finding <= count; ++finding)
        describeFinding(article, document(), finding,
                        finding == open_ ? Extent::EveryPlace
                                         : (finding <= whole ? Extent::Text : Extent::Title));
    if (findingsLead(document())) {
        article.rule();
        describeRun();
    }
    if (count == 0 && !document().trace().events.empty() && document().run().error.empty()) {
        article.rule();
        article.paragraph(html::muted("No findings."));
    }
    for (const std::string& line : isTrace ? document().overview().checks() : std::vector<std::string>())
        article.paragraph(html::icon("info") + line);
    listGroups(article, document());
    listRefusals(article, document());
    if (document().run().isText() && !document().run().isCompiled())
        listUnfusedOps(article, document());
    // Without graphs there is no Details panel to say this.
    if (graphless)
        details::describeEnvironment(article, document());
    view_->setArticle(article);
}

/// How many findings can be shown whole with every title still in sight, by an estimate of their lines.
Id FindingsPanel::roomFor() const {
    const std::vector<analysis::Finding>& all = document().overview().findings;
    const auto linesOf = [this](const std::string& text) {
        return 1 + fontMetrics().horizontalAdvance(qs(text)) / std::max(width() - 60, 1);
    };
    int left = height() / (fontMetrics().height() + 2) - 5;
    for (const std::string& sentence : document().index<Headlines>().sentences)
        left -= findingsLead(document()) ? 0 : linesOf(sentence);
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

void FindingsPanel::toggleLaunches() {
    showsLaunches_ = !showsLaunches_;
    rebuild();
}

void FindingsPanel::open(Id finding) {
    const int scrolled = view_->verticalScrollBar()->value();
    open_ = finding;
    rebuild();
    view_->verticalScrollBar()->setValue(scrolled);
    const analysis::Finding& chosen = document().overview().findings.at(finding - 1);
    selection().selectPlan(chosen.plan);
    if (chosen.call)
        emit followed(Target::Call, chosen.call);
    if (!chosen.nodes.empty())
        emit followed(Target::Node, chosen.nodes.front());
    else if (chosen.event)
        emit followed(Target::Event, chosen.event);
}

} // namespace fusescope::ui
