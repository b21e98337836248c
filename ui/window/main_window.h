#pragma once

#include "ui/panels/pass_choice.h"
#include "ui/widgets/article.h"
#include "ui/widgets/banner.h"
#include "ui/window/opener.h"

#include <QMainWindow>

class QMimeData;
class QStackedWidget;

namespace fusescope::ui {

class RecordDialog;
class RunBar;
class SessionTabs;
class Workspace;

/// The menus and the toolbar, around the welcome screen or the workspace.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    MainWindow();
    ~MainWindow() override;

    Opener& opener() { return opener_; }
    Selection& selection() { return selection_; }
    const PassChoice& passes() const { return passes_; }
    Workspace& workspace() { return *workspace_; }
    Banner& banner() const { return *banner_; }
    /// Whether anything is still being captured, read, written or laid out.
    bool isBusy();

    /// Restores the geometry and docks of the last time, and saves them on closing.
    void rememberLayout();

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    /// When an action can be used.
    enum class Needs { Nothing, Document, Graph, Group, Model, Loading, Past, Future, Views, Runs };

    QAction* command(const QString& text, const QString& icon, const QString& keys, Needs needs,
                     const std::function<void()>& act);
    void addFileMenu(QToolBar* tools);
    void addRunMenu(QToolBar* tools);
    void addGoMenu(QToolBar* tools);
    void addViewMenus();
    void addHelpMenu();
    QMenu* exportMenu();
    bool isMet(Needs needs);
    void updateActions();
    void showDocument();

    void browse();
    RecordDialog* makeRecordDialog();
    void askToRecord();
    void tryAdvice(const run::Setting& setting);
    void browseForDiff();
    void paste();
    void openGiven(const QMimeData& given);
    void runAgain();
    void verify();
    void follow(Target target, Id id);
    void editRun(run::Request request);
    /// Asks where, then writes on another thread.
    void saveAs(const QString& title, const QString& name,
                const std::function<void(const std::filesystem::path&)>& write);
    QString suggestedName(const QString& extension) const;
    /// With the notes and the selection. `then` is called once it has been written.
    void saveSession(const std::function<void()>& then = {});
    void share(bool groupOnly);
    /// False if no note would be lost. Otherwise it asks, and calls `proceed` unless the user cancels.
    bool asksAboutNotes(const std::function<void()>& proceed);

    Selection selection_;
    PassChoice passes_;
    Banner* banner_;
    Opener opener_;
    std::vector<std::pair<QAction*, Needs>> commands_;
    QAction* previousChange_;
    QAction* nextChange_;
    QStackedWidget* pages_;
    Workspace* workspace_;
    SessionTabs* views_;
    RunBar* runBar_;
    bool remembersLayout_ = false;
    bool discardsNotes_ = false;
};

} // namespace fusescope::ui
