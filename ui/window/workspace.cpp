#include "ui/window/workspace.h"

#include "core/ir/lineage.h"
#include "core/ir/passes.h"
#include "ui/details/details_panel.h"
#include "ui/graph/graph_pane.h"
#include "ui/model/notes.h"
#include "ui/panels/calls_strip.h"
#include "ui/panels/calls_table.h"
#include "ui/panels/estimate_panel.h"
#include "ui/panels/findings_panel.h"
#include "ui/panels/graph_pair.h"
#include "ui/panels/ir_panel.h"
#include "ui/panels/job_panel.h"
#include "ui/panels/kernel_panel.h"
#include "ui/panels/memory_panel.h"
#include "ui/panels/modules_panel.h"
#include "ui/panels/passes_panel.h"
#include "ui/panels/python_panel.h"
#include "ui/panels/query_panel.h"
#include "ui/panels/roofline_panel.h"
#include "ui/panels/start_up_panel.h"
#include "ui/panels/steps_panel.h"
#include "ui/share/notes_panel.h"
#include "ui/timeline/timeline_pane.h"
#include "ui/timeline/track_view.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/naming.h"

#include <QAbstractScrollArea>
#include <QAction>
#include <QApplication>
#include <QDockWidget>
#include <QLineEdit>
#include <QStackedWidget>
#include <QTabBar>
#include <QTabWidget>

namespace fusescope::ui {
namespace {

enum TimeTab { Timeline, EstimateTab, JobTab, Steps, Calls, Memory, StartUp, Roofline, QueryTab, NotesTab };

/// A dock's tabs say what it is, so it has a title only while it can be moved.
QWidget* noTitle() {
    auto* title = new QWidget;
    (new QHBoxLayout(title))->setContentsMargins({});
    return title;
}

/// Guard 1 if none failed.
ir::GuardId firstFailedGuard(const run::Trace& trace) {
    for (const run::GuardOutcome& outcome : trace.guardOutcomes)
        if (outcome.failures > 0)
            return outcome.guard;
    return 1;
}

/// A program's must be of the plan that the window opens on.
const ir::Group* firstGroup(const run::Run& run, ir::PlanId plan) {
    const auto found = std::ranges::find_if(run.program.groups, [&](const ir::Group& group) {
        return !ir::isFromDynamo(run.program) || run.trace.steps.empty() || group.plan == plan;
    });
    return found != run.program.groups.end() ? &*found : nullptr;
}

} // namespace

Workspace::Workspace(Selection& selection, PassChoice& passes, QAction* previousChange, QAction* nextChange)
    : selection_(selection), passes_(passes), centre_(new QStackedWidget), guides_(new QTabWidget),
      inspectors_(new QTabWidget), graphs_(new GraphPair(selection, passes)),
      timeline_(new TimelinePane(selection)), kernel_(new KernelPanel(selection)),
      python_(new PythonPanel(selection, passes)), notes_(new Notes(selection, this)),
      notesPanel_(new NotesPanel(selection, *notes_)), query_(new QueryPanel(selection)) {
    setWindowFlags(Qt::Widget);
    setContextMenuPolicy(Qt::NoContextMenu);
    setDockOptions(AllowNestedDocks);
    centre_->addWidget(graphs_);

    auto* findings = new FindingsPanel(selection);
    auto* modules = new ModulesPanel(selection, passes);
    auto* details = new DetailsPanel(selection, *notes_);
    details_ = details;
    addPanel(guides_, findings, "Findings");
    addPanel(guides_, new PassesPanel(selection, passes), "Passes");
    addPanel(guides_, modules, "Modules");
    addPanel(inspectors_, details, "Details");
    addPanel(inspectors_, kernel_, "Kernel");
    addPanel(inspectors_, python_, "Python");
    addPanel(inspectors_, new IrPanel(selection, passes, previousChange, nextChange), "IR");
    guides_->tabBar()->setAccessibleName("Findings, passes or modules");
    inspectors_->tabBar()->setAccessibleName("Details or source");
    time_ = arrangeTime();
    // Tab goes through them in this order.
    guideDock_ = addDock("Findings, passes and modules", Qt::LeftDockWidgetArea, guides_);
    setCentralWidget(centre_);
    inspectorDock_ = addDock("Details and source", Qt::RightDockWidgetArea, inspectors_);
    timeDock_ = addDock("Timeline and calls", Qt::BottomDockWidgetArea, time_);
    addLayoutActions();

    connect(findings, &FindingsPanel::followed, this, &Workspace::follow);
    connect(modules, &ModulesPanel::moduleChosen, graphs_, &GraphPair::revealModule);
    for (const GraphPane* pane : {&graphs_->before(), &graphs_->after()})
        connect(pane, &GraphPane::moduleClicked, modules, &ModulesPanel::showModule);
    connect(details, &DetailsPanel::followed, this, &Workspace::follow);
    connect(&selection, &Selection::changed, this, &Workspace::answerSelection);
    // Queued, so that every view has the new document before anything in it is selected.
    connect(&selection, &Selection::documentChanged, this, &Workspace::adaptToDocument, Qt::QueuedConnection);
}

bool Workspace::isBusy() const {
    return graphs_->isBusy() || timeline_->isBusy() || query_->isBusy();
}

QAction* Workspace::addNoteAction() const {
    return notesPanel_->addNoteAction();
}

QDockWidget* Workspace::addDock(const QString& title, Qt::DockWidgetArea area, QWidget* content) {
    auto* dock = new QDockWidget(title, this);
    dock->setObjectName(title);
    dock->setFeatures(QDockWidget::DockWidgetMovable | QDockWidget::DockWidgetClosable);
    dock->setWidget(content);
    dock->setTitleBarWidget(noTitle());
    addDockWidget(area, dock);
    layoutActions_ << dock->toggleViewAction();
    return dock;
}

void Workspace::addPanel(QTabWidget* tabs, QWidget* panel, const QString& title) {
    tabs->addTab(panel, title);
    addPanelAction(title, [this, tabs, panel] {
        bringForward(panel);
        tabs->parentWidget()->show();
        for (auto* view : panel->findChildren<QAbstractScrollArea*>(Qt::FindDirectChildrenOnly))
            if (view->isVisible() && view->maximumHeight() == QWIDGETSIZE_MAX)
                view->setFocus();
    });
}

void Workspace::addPanelAction(const QString& title, const std::function<void()>& raise) {
    const qsizetype number = panelActions_.size() + 1;
    QAction* action = makeAction(
        this, title, {}, number > 10 ? QKeySequence() : QKeySequence(QString("Ctrl+%1").arg(number % 10)));
    connect(action, &QAction::triggered, this, raise);
    panelActions_ << action;
}

StepsPanel* Workspace::makeSteps() {
    auto* steps = new StepsPanel(selection_);
    connect(steps, &StepsPanel::partChosen, this,
            [this](const analysis::StepBars::Bar& bar, analysis::Part part) {
                timeTabs_->setCurrentIndex(Timeline);
                timeline_->showPart(bar, part);
            });
    return steps;
}

void Workspace::markNotes() {
    const std::vector<run::Note> notes = notes_->shown();
    std::vector<ir::NodeId> noted;
    for (const run::Note& note : notes)
        if (note.node != 0)
            noted.push_back(note.node);
    graphs().before().markNotes(noted);
    graphs().after().markNotes(noted);
    timeTabs_->setTabText(NotesTab, notes.empty() ? "Notes" : QString("Notes (%1)").arg(notes.size()));
    if (timeless_ && !notes.empty()) {
        timeTabs_->setCurrentIndex(NotesTab);
        timeDock_->show();
    }
}

QWidget* Workspace::arrangeTime() {
    auto* views = new QStackedWidget;
    timeTabs_ = new QTabBar;
    for (const auto& [title, view] :
         std::initializer_list<std::pair<const char*, QWidget*>>{{"Timeline", timeline_},
                                                                 {"Estimate", new EstimatePanel(selection_)},
                                                                 {"Job", new JobPanel(selection_)},
                                                                 {"Steps", makeSteps()},
                                                                 {"Calls", new CallsTable(selection_)},
                                                                 {"Memory", new MemoryPanel(selection_)},
                                                                 {"Start-up", new StartUpPanel(selection_)},
                                                                 {"Roofline", new RooflinePanel(selection_)},
                                                                 {"Query", query_},
                                                                 {"Notes", notesPanel_}}) {
        timeTabs_->addTab(title);
        views->addWidget(view);
    }
    for (const TimeTab tab :
         {Timeline, Calls, NotesTab, Steps, Roofline, QueryTab, StartUp, Memory, EstimateTab, JobTab})
        addPanelAction(timeTabs_->tabText(tab), [this, tab, views] {
            timeDock_->setVisible(!graphless_);
            timeTabs_->setCurrentIndex(tab);
            (tab == Timeline ? timeline_->tracks() : views->currentWidget())->setFocus();
        });
    timeTabs_->setAccessibleName("Timeline, calls or notes");
    timeTabs_->setUsesScrollButtons(false);
    timeTabs_->setExpanding(false);
    stepsAbove_ = makeSteps();
    stepsAbove_->hide();
    connect(timeTabs_, &QTabBar::currentChanged, views, &QStackedWidget::setCurrentIndex);
    connect(notes_, &Notes::changed, this, &Workspace::markNotes);
    connect(notesPanel_, &NotesPanel::rangeChosen, this, &Workspace::showSelectedTime);
    auto* strip = new CallsStrip(selection_);
    connect(strip, &CallsStrip::stepChosen, this, [this](std::int64_t start, std::int64_t end) {
        const auto span = static_cast<double>(end - start);
        timeline_->tracks()->showTime(static_cast<double>(start) - span / 50, span * 1.04);
    });
    QFrame* header = headerBar({timeTabs_, strip}, strip);
    header->layout()->setContentsMargins(0, 0, 6, 1);
    header->layout()->setAlignment(timeTabs_, Qt::AlignBottom);
    auto* time = new QWidget;
    stack(time, {stepsAbove_, header, views});
    return time;
}

void Workspace::addLayoutActions() {
    QAction* unlock = makeAction(this, "Rearrange panels");
    unlock->setCheckable(true);
    connect(unlock, &QAction::toggled, this, [this](bool unlocked) {
        for (QDockWidget* dock : {guideDock_, inspectorDock_, timeDock_}) {
            const QWidget* old = dock->titleBarWidget();
            dock->setTitleBarWidget(unlocked ? nullptr : noTitle());
            delete old;
        }
    });
    QAction* reset = makeAction(this, "Reset layout");
    connect(reset, &QAction::triggered, this, &Workspace::resetDocks);
    layoutActions_ << unlock << reset;
}

void Workspace::resetDocks() {
    const auto place = [this](QDockWidget* dock, Qt::DockWidgetArea area, bool shown) {
        addDockWidget(area, dock);
        dock->setVisible(shown);
    };
    place(guideDock_, Qt::LeftDockWidgetArea, true);
    place(inspectorDock_, Qt::RightDockWidgetArea, !graphless_);
    place(timeDock_, Qt::BottomDockWidgetArea, !graphless_ && !timeless_);
    const QSize room = window()->size();
    resizeDocks(
        {guideDock_, inspectorDock_},
        {std::clamp(room.width() * 18 / 100, 250, 380), std::clamp(room.width() * 26 / 100, 330, 620)},
        Qt::Horizontal);
    resizeDocks({timeDock_}, {std::clamp(room.height() * 28 / 100, 200, 380)}, Qt::Vertical);
}

void Workspace::showEvent(QShowEvent* event) {
    QMainWindow::showEvent(event);
    if (!std::exchange(sized_, true))
        resetDocks();
}

QByteArray Workspace::arrangement() const {
    if (!sized_)
        return {};
    return graphless_ || timeless_ ? withGraphs_ : saveState();
}

void Workspace::setArrangement(const QByteArray& state) {
    sized_ = restoreState(state);
}

void Workspace::adaptToDocument() {
    const DocumentPtr document = selection_.document();
    if (!document)
        return;
    const ir::Program& program = document->program();
    setTimeless(false);
    setGraphless(program.passes.empty());
    setTimeless(document->run().isText());
    const bool hasSteps = !document->overview().breakdown.devices.empty();
    stepsAbove_->setVisible(graphless_ && hasSteps);
    const std::shared_ptr<const analysis::Job>& job = document->overview().job;
    const bool hasNoEvents = document->run().origin == run::Origin::Snapshot ||
                             document->run().origin == run::Origin::FlightRecorder;
    const bool hasMemory = !document->trace().allocations.spans.empty();
    const bool hasNotRun = !document->run().hasRun() && !document->run().isImported();
    // In Qt 6.4, a call that changes nothing makes the bar forget that the one before did.
    for (const auto& [tab, isShown] : {std::pair(Steps, !graphless_ && hasSteps),
                                       {Timeline, !hasNoEvents},
                                       {EstimateTab, document->overview().estimate != nullptr},
                                       {JobTab, !job->ranks.empty() && !document->run().isText()},
                                       {Calls, !hasNoEvents && !hasNotRun},
                                       {Memory, hasMemory},
                                       {Roofline, !graphless_ && !hasNotRun},
                                       {StartUp, !program.compileTimes.empty()}})
        if (timeTabs_->isTabVisible(tab) != isShown)
            timeTabs_->setTabVisible(tab, isShown);
    timeTabs_->updateGeometry();
    for (const auto& [panel, isShown] : {std::pair<QWidget*, bool>(kernel_, !program.groups.empty()),
                                         {python_, !program.locations.empty()}}) {
        const int tab = inspectors_->indexOf(panel);
        if (inspectors_->isTabVisible(tab) != isShown)
            inspectors_->setTabVisible(tab, isShown);
        panelActions_[guides_->count() + tab]->setVisible(isShown && !graphless_);
    }
    // A previewed program's own timeline is this CPU's, which says little of it.
    if (document->overview().estimate && !document->trace().steps.empty())
        timeTabs_->setCurrentIndex(EstimateTab);
    if (shownJob_.lock() != job && timeTabs_->isTabVisible(JobTab) && (!job->findings.empty() || hasNoEvents))
        timeTabs_->setCurrentIndex(JobTab);
    shownJob_ = job;
    // A log has no timeline, but it has the times of compiling.
    if (timeless_ && !program.compileTimes.empty()) {
        timeTabs_->setCurrentIndex(StartUp);
        timeDock_->setVisible(!graphless_);
    }
    if (hasMemory &&
        (document->trace().events.empty() || analysis::fatalRefusalOf(document->run()) != nullptr)) {
        timeTabs_->setCurrentIndex(Memory);
        timeDock_->setVisible(!graphless_);
        resizeDocks({timeDock_}, {std::max(timeDock_->height(), height() * 36 / 100)}, Qt::Vertical);
    }
    // The keys go to the picture, unless the user is typing.
    if (const auto* field = qobject_cast<QLineEdit*>(window()->focusWidget()); !field || !field->isModified())
        (graphless_ ? static_cast<QWidget*>(timeline_->tracks()) : &graphs_->after())->setFocus();
    if (restoreSelection(selection_)) {
        showSelectedTime();
    } else if (const ir::NodeId failed = document->run().failedNode) {
        selection_.selectNode(failed);
        bringForward(python_);
    } else if (!document->run().mismatches.empty()) {
        guides_->setCurrentIndex(0);
        showCulprit();
    } else if (document->run().setup.bailouts && !program.guards.empty()) {
        selection_.selectNode(program.guards[firstFailedGuard(document->trace())].node);
        bringForward(details_);
    } else if (const ir::Group* group = firstGroup(document->run(), selection_.plan());
               selection_.node() != 0 && (group == nullptr || group->node != selection_.node())) {
        // The user chose it while the run was still going on.
    } else if (group != nullptr) {
        selection_.selectNode(group->node);
        bringForward(timeless_ && group->source.empty() ? details_ : kernel_);
        if (document->trace().steps.empty())
            showLastCallOf(group->node);
    } else {
        bringForward(details_);
    }
}

/// A group that is to blame, or else the first place of a wrong result.
void Workspace::showCulprit() {
    const Document& document = *selection_.document();
    for (const run::Mismatch& mismatch : document.run().mismatches) {
        if (mismatch.group != 0) {
            selection_.selectNode(document.program().groups[mismatch.group].node);
            return bringForward(kernel_);
        }
    }
    const std::vector<ir::NodeId>& places = document.overview().findings.front().nodes;
    selection_.selectNode(places.empty() ? 0 : places.front());
    bringForward(details_);
}

/// The timeline opens on a typical call, which may be of later inputs that this node never saw.
void Workspace::showLastCallOf(ir::NodeId node) {
    const run::Trace& trace = selection_.document()->trace();
    run::CallId last = 0;
    for (const analysis::Sums::Row& row : analysis::sumsOver(selection_.document()->run(), {}).rows)
        last = row.node == node ? std::max(last, row.lastCall) : last;
    if (!last || last == trace.calls.size())
        return;
    const auto span = static_cast<double>(trace.calls[last].end - trace.calls[last].start);
    timeline_->tracks()->showTime(static_cast<double>(trace.calls[last].start) - span / 50, span * 1.04);
}

void Workspace::showSelectedTime() {
    timeTabs_->setCurrentIndex(0);
    if (selection_.range() || selection_.call())
        timeline_->tracks()->fitSelection();
    else if (selection_.node())
        showLastCallOf(selection_.node());
}

void Workspace::setGraphless(bool graphless) {
    if (graphless == graphless_)
        return;
    if (graphless)
        withGraphs_ = saveState();
    graphless_ = graphless;
    for (int tab = 1; tab < guides_->count(); ++tab)
        guides_->setTabVisible(tab, !graphless);
    for (int panel = 1; panel < guides_->count() + inspectors_->count(); ++panel)
        panelActions_[panel]->setVisible(!graphless);
    for (QDockWidget* dock : {inspectorDock_, timeDock_}) {
        dock->setVisible(!graphless);
        dock->toggleViewAction()->setVisible(!graphless);
    }
    if (graphless) {
        guides_->setCurrentIndex(0);
        timeDock_->setWidget(nullptr);
        centre_->setCurrentIndex(centre_->addWidget(time_));
    } else {
        centre_->removeWidget(time_);
        timeDock_->setWidget(time_);
        restoreState(withGraphs_);
    }
    time_->show();
}

/// IR text has no times, so its graphs get the timeline's room, unless there are notes to show.
void Workspace::setTimeless(bool timeless) {
    if (timeless == std::exchange(timeless_, timeless))
        return;
    if (timeless) {
        withGraphs_ = saveState();
        timeDock_->setVisible(!notes_->shown().empty());
    } else {
        restoreState(withGraphs_);
    }
}

void Workspace::answerSelection(Selection::Changes what) {
    // Details shows the event too, so someone who goes down a query's rows can stay with them.
    const bool staysInQuery = !graphless_ && timeTabs_->currentIndex() == QueryTab &&
                              query_->isAncestorOf(QApplication::focusWidget());
    if (what.testFlag(Selection::Event) && selection_.eventId() && !staysInQuery &&
        !(timeTabs_->currentIndex() == EstimateTab && time_->isAncestorOf(QApplication::focusWidget())))
        timeTabs_->setCurrentIndex(0);
    const QWidget* current = inspectors_->currentWidget();
    const bool workingInside = current->isAncestorOf(QApplication::focusWidget());
    if (what == Selection::Range || what == Selection::Plan || workingInside || passes_.isSelectingChange())
        return;
    const ir::NodeId node = selection_.node();
    const bool ofCall = selection_.latest() == Selection::Call && selection_.call();
    const bool ofNode = selection_.latest() == Selection::Node;
    const ir::GroupId group = ofNode ? selection_.document()->index<ir::Lineage>().groupOf(node) : 0;
    const bool fused = group != 0;
    const bool hasSource =
        fused && !(timeless_ && selection_.document()->program().groups[group].source.empty());
    if (hasSource && nodeRole(*selection_.document(), node) == Role::Group)
        bringForward(kernel_);
    else if (ofCall || (staysInQuery && !ofNode) || (current == kernel_ && node && !fused))
        bringForward(details_);
}

void Workspace::follow(Target target, Id id) {
    switch (target) {
    case Target::Node:
        return selection_.selectNode(id);
    case Target::Event:
        return selection_.selectEvent(id);
    case Target::Call:
        return selection_.selectCall(id);
    case Target::Plan:
        return selection_.selectPlan(id);
    case Target::Pass:
        return passes_.choose(id);
    case Target::Source:
        bringForward(python_);
        return python_->showFrame(id);
    case Target::Tab:
        timeDock_->setVisible(!graphless_);
        return timeTabs_->setCurrentIndex(std::array{JobTab, Memory, StartUp, Roofline, EstimateTab}.at(id));
    case Target::Verify:
    case Target::Try:
    case Target::RunAgain:
    case Target::RunBefore:
        return emit commandFollowed(target, id);
    case Target::Finding:
    case Target::Launches:
        return;
    }
}

void Workspace::bringForward(QWidget* panel) {
    QTabWidget* tabs = guides_->indexOf(panel) >= 0 ? guides_ : inspectors_;
    if (tabs->isTabVisible(tabs->indexOf(panel)))
        tabs->setCurrentWidget(panel);
}

} // namespace fusescope::ui
