#pragma once

#include "ui/model/selection.h"
#include "ui/window/loader.h"

#include <QWidget>

class QStackedWidget;
class QTabBar;

namespace fusescope::ui {

class Banner;
class CompareView;
class DiffView;

/// The workspace, and tabs that lead from it to the Compare view and a diff while there are such.
class SessionTabs : public QWidget {
    Q_OBJECT

public:
    SessionTabs(Selection& selection, QWidget* workspace, Banner& banner);

    bool showsWorkspace() const;
    void showWorkspace();
    void showNext();
    bool hasTabs() const;
    /// Sets the open run beside a session or a trace, which is read first.
    void diffWith(const QString& path);
    /// The open run beside the one that it is a second try of, or else beside a neighbour.
    void diffWithRunBefore();
    bool isBusy() const;

signals:
    void changed();
    /// While the other side of a diff is read; empty once it is.
    void progressed(const QString& text);

private:
    enum Tab { Compare, Session, Diff };

    void showDocument();
    void showTab(Tab tab);
    void offer(Tab tab, bool offered);
    void openRun(std::size_t run);
    void diffRuns(std::size_t a, std::size_t b, const DocumentPtr& other);
    void closeDiff();

    Selection& selection_;
    Banner& banner_;
    Loader loader_;
    DocumentPtr shown_;
    QTabBar* tabs_;
    QWidget* bar_;
    QStackedWidget* views_;
    CompareView* compare_;
    DiffView* diff_;
};

} // namespace fusescope::ui
