#pragma once

#include "ui/panels/pass_choice.h"
#include "ui/widgets/article.h"

#include <QMainWindow>

class QStackedWidget;
class QTabBar;
class QTabWidget;

namespace fusescope::ui {

class KernelPanel;
class GraphPair;
class Notes;
class NotesPanel;
class PythonPanel;
class QueryPanel;
class StepsPanel;
class TimelinePane;

/// The panels of an open session, in their docks. It brings forward whichever answers the selection.
class Workspace : public QMainWindow {
    Q_OBJECT

public:
    Workspace(Selection& selection, PassChoice& passes, QAction* previousChange, QAction* nextChange);

    GraphPair& graphs() { return *graphs_; }
    TimelinePane& timeline() { return *timeline_; }
    KernelPanel& kernel() { return *kernel_; }
    Notes& notes() { return *notes_; }
    QAction* addNoteAction() const;
    /// Each brings one panel forward.
    const QList<QAction*>& panelActions() const { return panelActions_; }
    /// These show, hide, unlock and reset the docks.
    const QList<QAction*>& layoutActions() const { return layoutActions_; }
    /// Whether a layout or an index is still being made.
    bool isBusy() const;

    QByteArray arrangement() const;
    void setArrangement(const QByteArray& state);

signals:
    /// A link that runs the model or leaves the workspace.
    void commandFollowed(fusescope::ui::Target target, fusescope::Id id);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QDockWidget* addDock(const QString& title, Qt::DockWidgetArea area, QWidget* content);
    void addPanel(QTabWidget* tabs, QWidget* panel, const QString& title);
    void addPanelAction(const QString& title, const std::function<void()>& raise);
    QWidget* arrangeTime();
    void markNotes();
    StepsPanel* makeSteps();
    void addLayoutActions();
    void resetDocks();
    void adaptToDocument();
    void showCulprit();
    void showLastCallOf(ir::NodeId node);
    void showSelectedTime();
    void setGraphless(bool graphless);
    void setTimeless(bool timeless);
    void answerSelection(Selection::Changes what);
    void follow(Target target, Id id);
    void bringForward(QWidget* panel);

    Selection& selection_;
    PassChoice& passes_;
    QStackedWidget* centre_;
    QTabWidget* guides_;
    QTabWidget* inspectors_;
    GraphPair* graphs_;
    TimelinePane* timeline_;
    KernelPanel* kernel_;
    PythonPanel* python_;
    Notes* notes_;
    NotesPanel* notesPanel_;
    QueryPanel* query_;
    QWidget* details_;
    QWidget* time_ = nullptr;
    QTabBar* timeTabs_ = nullptr;
    StepsPanel* stepsAbove_ = nullptr; ///< Over the timeline, where there are no graphs to take the room.
    QDockWidget* guideDock_ = nullptr;
    QDockWidget* inspectorDock_ = nullptr;
    QDockWidget* timeDock_ = nullptr;
    QList<QAction*> panelActions_;
    QList<QAction*> layoutActions_;
    QByteArray
        withGraphs_; ///< The arrangement to go back to, while a session without graphs or times is open.
    std::weak_ptr<const analysis::Job> shownJob_;
    bool graphless_ = false;
    bool timeless_ = false;
    bool sized_ = false;
};

} // namespace fusescope::ui
