#include "ui/window/main_window.h"

#include "core/support/installation.h"
#include "importers/output.h"
#include "reports/formats.h"
#include "ui/graph/graph_pane.h"
#include "ui/model/notes.h"
#include "ui/panels/graph_pair.h"
#include "ui/panels/kernel_panel.h"
#include "ui/timeline/timeline_pane.h"
#include "ui/widgets/controls.h"
#include "ui/window/preferences.h"
#include "ui/window/run_bar.h"
#include "ui/window/search.h"
#include "ui/window/session_tabs.h"
#include "ui/window/workspace.h"

#include <QMenuBar>
#include <QMessageBox>
#include <QToolBar>
#include <QToolButton>

namespace fusescope::ui {
namespace {

void addLabelled(QToolBar* tools, QAction* action) {
    tools->addWidget(toolButton(action, Qt::ToolButtonTextBesideIcon));
}

} // namespace

void MainWindow::addFileMenu(QToolBar* tools) {
    QMenu* menu = menuBar()->addMenu("&File");
    QAction* open = command("&Open…", "open", "Ctrl+O", Needs::Nothing, [this] { browse(); });
    menu->addAction(open);
    menu->addAction(
        command("Record a co&mmand…", {}, "Ctrl+Shift+R", Needs::Nothing, [this] { askToRecord(); }));
    menu->addAction(command("&Paste IR", {}, "Ctrl+V", Needs::Nothing, [this] { paste(); }));
    QMenu* recent = menu->addMenu("Open &recent");
    const auto listRecent = [this, recent] {
        recent->clear();
        for (const QString& path : preferences::recentFiles())
            recent->addAction(withoutMnemonics(path), this, [this, path] { opener_.open({path}); });
        recent->setEnabled(!recent->isEmpty());
    };
    listRecent();
    connect(&opener_.loader(), &Loader::written, this, listRecent, Qt::QueuedConnection);
    connect(&selection_, &Selection::documentChanged, this, listRecent, Qt::QueuedConnection);
    menu->addAction(command("&Diff with…", {}, "Ctrl+D", Needs::Document, [this] { browseForDiff(); }));
    menu->addSeparator();
    QAction* save = command("&Save session…", "save", "Ctrl+S", Needs::Document, [this] { saveSession(); });
    save->setIconText("Save");
    menu->addAction(save);
    QAction* report =
        command("Export for a &bug report…", "share", "Ctrl+E", Needs::Document, [this] { share(false); });
    report->setIconText("Export");
    menu->addActions({workspace_->addNoteAction(), report});
    menu->addMenu(exportMenu());
    menu->addSeparator();
    menu->addAction(command("&Close", {}, "Ctrl+W", Needs::Document, [this] { opener_.close(); }));
    menu->addAction(command("&Quit", {}, "Ctrl+Q", Needs::Nothing, [this] { close(); }));
    addLabelled(tools, open);
    addLabelled(tools, save);
    addLabelled(tools, report);
    tools->addSeparator();
}

QMenu* MainWindow::exportMenu() {
    auto* menu = new QMenu("&Export", this);
    const auto offer = [&](const QString& text, const reports::Format& format) {
        menu->addAction(command(text, {}, {}, Needs::Document, [this, &format] {
            saveAs("Export", suggestedName(qs(format.suffix)),
                   [&format, document = selection_.document(),
                    snapshot = workspace_->notes().snapshot()](const auto& path) {
                       const int run =
                           format.holdsEveryRun ? 0 : static_cast<int>(document->runPosition()) + 1;
                       importers::writeAtomically({path, format.kind, {toPath(document->path())}},
                                                  [&](std::ostream& out) {
                                                      // Only the page shows notes, and a copy of a large
                                                      // session is costly.
                                                      if (format.kind == importers::OutputKind::Page)
                                                          return format.write(snapshot(), {run}, out);
                                                      format.write(document->session(), {run}, out);
                                                  });
                   });
        }));
    };
    offer("Web page…", reports::exportFormat("html"));
    offer("Trace for Perfetto…", reports::exportFormat("chrome"));
    offer("Events as CSV…", reports::exportFormat("csv"));
    menu->addSeparator();
    menu->addActions(workspace_->kernel().actions());
    menu->addAction(
        command("Reproducer of this fusion group…", {}, {}, Needs::Group, [this] { share(true); }));
    return menu;
}

void MainWindow::addRunMenu(QToolBar* tools) {
    QMenu* menu = menuBar()->addMenu("&Run");
    QAction* run = command("&Run", "run", "F5", Needs::Model, [this] { runAgain(); });
    QAction* settings = command("Run &settings…", "settings", "Ctrl+R", Needs::Model,
                                [this] { opener_.whenRunnable([this] { editRun(runBar_->request()); }); });
    settings->setIconText("Settings");
    menu->addActions(
        {run, command("Run and &verify the results", {}, "Ctrl+F5", Needs::Model, [this] { verify(); }),
         settings, command("Compare &runs", {}, {}, Needs::Runs, [this] { views_->diffWithRunBefore(); }),
         command("&Cancel", {}, "Shift+F5", Needs::Loading, [this] { opener_.loader().cancel(); })});
    addLabelled(tools, run);
    addLabelled(tools, settings);
    tools->addWidget(runBar_);
}

void MainWindow::addGoMenu(QToolBar* tools) {
    QMenu* menu = menuBar()->addMenu("&Go");
    QAction* back = command("&Back", "back", "Alt+Left", Needs::Past, [this] { selection_.back(); });
    QAction* forward =
        command("&Forward", "forward", "Alt+Right", Needs::Future, [this] { selection_.forward(); });
    QAction* search = command("&Search…", "search", "Ctrl+F", Needs::Document, [this] {
        views_->showWorkspace();
        new Picker(this, "Search by op, value, module, source line or kernel",
                   thingsToFind(selection_, passes_));
    });
    QAction* palette = command("&Commands…", {}, "Ctrl+K", Needs::Nothing, [this] {
        new Picker(this, "Type a command", commandsIn(*menuBar()),
                   "No command matches. Ctrl+F searches the model.");
    });
    menu->addActions(
        {search, palette, back, forward,
         command("C&lear selection", {}, "Ctrl+Shift+A", Needs::Document, [this] { selection_.clear(); })});
    menu->addSeparator();
    menu->addActions(
        {command("Next pass", {}, "]", Needs::Graph, [this] { passes_.step(1); }),
         command("Previous pass", {}, "[", Needs::Graph, [this] { passes_.step(-1); }),
         command("Before and after fusion", {}, "\\", Needs::Graph, [this] { passes_.chooseOverview(); }),
         nextChange_, previousChange_});
    tools->addWidget(toolButton(back));
    tools->addWidget(toolButton(forward));
    addLabelled(tools, search);
}

void MainWindow::addViewMenus() {
    QMenu* view = menuBar()->addMenu("&View");
    view->addActions(workspace_->panelActions());
    for (const QAction* panel : workspace_->panelActions() + QList<QAction*>{workspace_->addNoteAction()})
        connect(panel, &QAction::triggered, views_, &SessionTabs::showWorkspace);
    view->addSeparator();
    QMenu* docks = view->addMenu("&Layout");
    docks->addActions(workspace_->layoutActions());
    for (QAction* action : view->actions())
        commands_.emplace_back(action, Needs::Document);
    view->addAction(command("&Next of Compare, Session and Diff", {}, "F6", Needs::Views,
                            [this] { views_->showNext(); }));
    QAction* dark = command("&Dark theme", {}, "Ctrl+Shift+D", Needs::Nothing, [] {
        theme().apply(!theme().isDark());
        preferences::setPrefersDark(theme().isDark());
    });
    dark->setCheckable(true);
    dark->setChecked(theme().isDark());
    view->addAction(dark);

    QMenu* graph = menuBar()->addMenu("Gr&aph");
    const auto listActions = [this, graph] {
        graph->clear();
        graph->addActions(workspace_->graphs().active().actions());
    };
    listActions();
    connect(&workspace_->graphs(), &GraphPair::activeChanged, graph, listActions);
    commands_.emplace_back(graph->menuAction(), Needs::Graph);
    QMenu* timeline = menuBar()->addMenu("&Timeline");
    timeline->addActions(workspace_->timeline().actions());
    commands_.emplace_back(timeline->menuAction(), Needs::Document);
}

void MainWindow::addHelpMenu() {
    menuBar()->addMenu("&Help")->addAction(command("&About Fusescope", {}, {}, Needs::Nothing, [this] {
        QMessageBox::about(this, "About Fusescope",
                           "Fusescope " + qs(version()) +
                               "\n\nAn inspector and profiler for torch.compile and TorchScript.\n\nCtrl+K "
                               "lists every command with its key.");
    }));
}

} // namespace fusescope::ui
