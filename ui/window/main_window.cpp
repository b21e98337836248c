#include "ui/window/main_window.h"

#include "core/support/error.h"
#include "importers/output.h"
#include "ui/model/notes.h"
#include "ui/panels/kernel_panel.h"
#include "ui/share/share_dialog.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/keyboard_focus.h"
#include "ui/window/preferences.h"
#include "ui/window/record_dialog.h"
#include "ui/window/run_bar.h"
#include "ui/window/run_dialog.h"
#include "ui/window/session_tabs.h"
#include "ui/window/status_line.h"
#include "ui/window/welcome.h"
#include "ui/window/workspace.h"

#include <QAction>
#include <QClipboard>
#include <QDropEvent>
#include <QFileDialog>
#include <QGuiApplication>
#include <QMimeData>
#include <QScreen>
#include <QSettings>
#include <QStackedWidget>
#include <QToolBar>

namespace fusescope::ui {
namespace {

QString nameOfFile(const Document& document) {
    return document.path().isEmpty() ? qs(document.run().name) : QFileInfo(document.path()).fileName();
}

QStringList localFiles(const QMimeData& dropped) {
    QStringList paths;
    for (const QUrl& url : dropped.urls())
        if (url.isLocalFile())
            paths << url.toLocalFile();
    return paths;
}

} // namespace

MainWindow::MainWindow()
    : passes_(selection_), banner_(new Banner), opener_(selection_, *banner_),
      previousChange_(
          command("Previous change", "up", "Shift+N", Needs::Graph, [this] { passes_.selectChange(-1); })),
      nextChange_(command("Next change", "down", "N", Needs::Graph, [this] { passes_.selectChange(1); })),
      pages_(new QStackedWidget),
      workspace_(new Workspace(selection_, passes_, previousChange_, nextChange_)),
      views_(new SessionTabs(selection_, workspace_, *banner_)), runBar_(new RunBar(selection_, opener_)) {
    setWindowIcon(Theme::icon("fusescope"));
    setAcceptDrops(true);
    outlineTabStops(*this);
    setContextMenuPolicy(Qt::NoContextMenu);
    auto* welcome = new Welcome(capture::bundledExamples());
    pages_->addWidget(welcome);
    pages_->addWidget(views_);
    setCentralWidget(new QWidget);
    stack(centralWidget(), {banner_, pages_});
    setStatusBar(new StatusLine(selection_, opener_));

    QToolBar* tools = addToolBar("Tools");
    tools->setObjectName("mainToolBar");
    tools->setMovable(false);
    tools->setIconSize({16, 16});
    addFileMenu(tools);
    addRunMenu(tools);
    addGoMenu(tools);
    addViewMenus();
    addHelpMenu();

    connect(welcome, &Welcome::browseRequested, this, &MainWindow::browse);
    connect(welcome, &Welcome::recordRequested, this, &MainWindow::askToRecord);
    connect(welcome, &Welcome::pasteRequested, this, &MainWindow::paste);
    connect(welcome, &Welcome::fileChosen, this, [this](const QString& path) { opener_.open({path}); });
    connect(welcome, &Welcome::exampleChosen, &opener_, &Opener::run);
    opener_.setGuard([this](const std::function<void()>& proceed) { return asksAboutNotes(proceed); });
    connect(&opener_, &Opener::changed, this,
            [this] { workspace_->notes().setLocked(opener_.loader().isLoading()); });
    connect(&opener_, &Opener::settingsWanted, this, &MainWindow::editRun);
    connect(workspace_, &Workspace::commandFollowed, this, &MainWindow::follow);
    connect(&opener_, &Opener::trialDiffWanted, views_, &SessionTabs::diffWithRunBefore);
    connect(&opener_, &Opener::diffWanted, views_, &SessionTabs::diffWith);
    connect(views_, &SessionTabs::changed, this, &MainWindow::updateActions);
    connect(views_, &SessionTabs::progressed, this,
            [this](const QString& text) { statusBar()->showMessage(text); });
    connect(&opener_, &Opener::changed, this, &MainWindow::updateActions);
    connect(&selection_, &Selection::changed, this, &MainWindow::updateActions);
    connect(&selection_, &Selection::documentChanged, this, &MainWindow::showDocument);
    connect(&opener_.loader(), &Loader::written, this, [this](const QString& path, const QString& error) {
        if (!error.isEmpty())
            return banner_->tell(Banner::Tone::Error, error);
        statusBar()->showMessage("  Saved " + path, 6000);
        if (path.endsWith(".fscope"))
            preferences::addRecentFile(path);
    });
    connect(&workspace_->kernel(), &KernelPanel::saveRequested, this,
            [this](const QString& text, const QString& name) {
                saveAs("Save kernel source", name,
                       [bytes = text.toStdString()](const std::filesystem::path& path) {
                           importers::writeAtomically({path, importers::OutputKind::KernelSource},
                                                      [&](std::ostream& out) { out << bytes; });
                       });
            });
    showDocument();
}

MainWindow::~MainWindow() {
    // These refer to members, which would otherwise go first.
    delete runBar_;
    delete statusBar();
    delete views_;
}

bool MainWindow::isBusy() {
    const auto* sharing = findChild<ShareDialog*>();
    return opener_.loader().isBusy() || workspace_->isBusy() || views_->isBusy() ||
           (sharing && sharing->isBusy());
}

void MainWindow::rememberLayout() {
    remembersLayout_ = true;
    const QSettings saved;
    restoreGeometry(saved.value("geometry").toByteArray());
    resize(size().boundedTo(screen()->availableSize())); // It may have been on a larger screen.
    workspace_->setArrangement(saved.value("docks").toByteArray());
}

void MainWindow::closeEvent(QCloseEvent* event) {
    if (asksAboutNotes([this] { close(); }))
        return event->ignore();
    if (remembersLayout_) {
        QSettings saved;
        saved.setValue("geometry", saveGeometry());
        saved.setValue("docks", workspace_->arrangement());
    }
    QMainWindow::closeEvent(event);
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (!localFiles(*event->mimeData()).isEmpty() || (event->mimeData()->hasText() && !event->source()))
        event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
    openGiven(*event->mimeData());
    event->acceptProposedAction();
}

void MainWindow::paste() {
    if (const QMimeData* copied = QGuiApplication::clipboard()->mimeData())
        openGiven(*copied);
    else
        opener_.openText({});
}

void MainWindow::openGiven(const QMimeData& given) {
    if (const QStringList paths = localFiles(given); !paths.isEmpty())
        opener_.open(paths);
    else
        opener_.openText(given.text());
}

QAction* MainWindow::command(const QString& text, const QString& icon, const QString& keys, Needs needs,
                             const std::function<void()>& act) {
    QAction* action = makeAction(this, text, icon, QKeySequence(keys));
    connect(action, &QAction::triggered, this, act);
    commands_.emplace_back(action, needs);
    return action;
}

bool MainWindow::isMet(Needs needs) {
    switch (needs) {
    case Needs::Document:
        return selection_.document() != nullptr;
    case Needs::Graph:
        return passes_.after() != 0 && views_->showsWorkspace();
    case Needs::Group:
        return selection_.document() && !selection_.document()->program().groups.empty();
    case Needs::Model:
        return opener_.canRun();
    case Needs::Loading:
        return opener_.loader().isLoading();
    case Needs::Past:
        return selection_.canGoBack();
    case Needs::Future:
        return selection_.canGoForward();
    case Needs::Views:
        return views_->hasTabs();
    case Needs::Runs:
        return selection_.document() && selection_.document()->runs().size() > 1;
    case Needs::Nothing:
        break;
    }
    return true;
}

void MainWindow::updateActions() {
    const bool isRecord = selection_.document() && !isMet(Needs::Model);
    for (const auto& [action, needs] : commands_) {
        action->setEnabled(isMet(needs));
        if (needs == Needs::Model)
            action->setToolTip(isRecord ? "This names no model. Open the model to run it."
                                        : action->iconText() + " (" +
                                              action->shortcut().toString(QKeySequence::NativeText) + ')');
    }
}

void MainWindow::showDocument() {
    const DocumentPtr& document = selection_.document();
    pages_->setCurrentIndex(document ? 1 : 0);
    // "[*]" is Qt's placeholder for the mark of unsaved changes, and doubling it keeps it as text.
    setWindowTitle(document ? nameOfFile(*document).replace("[*]", "[*][*]") + " – Fusescope" : "Fusescope");
    updateActions();
}

RecordDialog* MainWindow::makeRecordDialog() {
    auto* dialog = new RecordDialog(this);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    connect(dialog, &QDialog::accepted, this, [this, dialog] { opener_.record(dialog->command()); });
    return dialog;
}

void MainWindow::askToRecord() {
    makeRecordDialog()->open();
}

void MainWindow::tryAdvice(const run::Setting& setting) {
    const run::Run& run = selection_.document()->run();
    if (run.origin != run::Origin::Record)
        return opener_.tryWith(setting);
    RecordDialog* dialog = makeRecordDialog();
    try {
        dialog->prepareTry(run, setting);
        dialog->open();
    } catch (const UserError& error) {
        dialog->deleteLater();
        banner_->tell(Banner::Tone::Error, error.what());
    }
}

void MainWindow::browse() {
    const QString folder = QFileInfo(preferences::recentFiles().value(0)).path();
    auto* dialog = fileDialog(this, "Open a model, a session, traces or IR text", folder);
    dialog->setFileMode(QFileDialog::ExistingFiles);
    dialog->setNameFilters({"All files (*)", "Models (*.py *.pt2 *.pt *.pth *.ptl *.ts *.jit)",
                            "Sessions and bundles (*.fscope *.zip)", "Traces (*.json *.json.gz *.sqlite)",
                            "Memory snapshots (*.pickle *.pickle.gz *.pkl)",
                            "IR text and logs (*.txt *.log)"});
    connect(dialog, &QFileDialog::filesSelected, this,
            [this](const QStringList& paths) { opener_.open(paths); });
    dialog->open();
}

void MainWindow::browseForDiff() {
    auto* dialog = fileDialog(this, "Diff with a session or a trace",
                              QFileInfo(preferences::recentFiles().value(0)).path());
    dialog->setFileMode(QFileDialog::ExistingFile);
    connect(dialog, &QFileDialog::fileSelected, views_, &SessionTabs::diffWith);
    dialog->open();
}

void MainWindow::editRun(run::Request request) {
    const bool isOpen = opener_.request() && opener_.request()->settings.target == request.settings.target;
    if (isOpen && request.inputs.empty())
        request.inputs = opener_.inputs();
    auto* dialog = new RunDialog(std::move(request),
                                 isOpen ? selection_.document()->run().methods : Table<run::Method>(), this);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    connect(dialog, &QDialog::accepted, this, [this, dialog] {
        preferences::rememberRequest(dialog->request());
        opener_.run(dialog->request());
    });
    dialog->open();
}

void MainWindow::runAgain() {
    opener_.whenRunnable([this] { opener_.run(runBar_->request()); });
}

void MainWindow::verify() {
    opener_.whenRunnable([this] {
        run::Request request = runBar_->request();
        request.variants.clear();
        request.verify = true;
        opener_.run(request);
    });
}

void MainWindow::follow(Target target, Id id) {
    if (target == Target::Try)
        tryAdvice(selection_.document()->overview().findings.at(id - 1).setting);
    else if (target == Target::RunAgain)
        runAgain();
    else if (target == Target::RunBefore)
        views_->diffWithRunBefore();
    else
        verify();
}

QString MainWindow::suggestedName(const QString& extension) const {
    const Document& document = *selection_.document();
    const QFileInfo file(nameOfFile(document));
    if (document.path().endsWith(extension))
        return document.path();
    return (document.path().isEmpty() ? file.baseName().section(':', -1) : file.completeBaseName()) +
           extension;
}

void MainWindow::saveAs(const QString& title, const QString& name,
                        const std::function<void(const std::filesystem::path&)>& write) {
    auto* dialog = fileDialog(this, title);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix(QFileInfo(name).suffix());
    dialog->selectFile(name);
    connect(dialog, &QFileDialog::fileSelected, this, [this, write](const QString& path) {
        opener_.loader().write(path, [write, target = toPath(path)] { write(target); });
    });
    dialog->open();
}

} // namespace fusescope::ui
