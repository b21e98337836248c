#pragma once

#include "core/analysis/session_diff.h"
#include "ui/model/document.h"
#include "ui/model/latest_job.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QLineEdit;
class QTabBar;
class QTreeWidget;

namespace fusescope::ui {

class Html;
class Article;
class ArticleView;

/// What changed between two runs, which the user picks from a list.
class DiffView : public QWidget {
    Q_OBJECT

public:
    DiffView();

    /// The first `open` of `runs` belong to the open session, so their nodes and events can be shown.
    /// `a` and `b` are positions in `runs`. No runs empties the view.
    void setRuns(std::vector<DocumentPtr> runs, std::size_t open, std::size_t a, std::size_t b);
    bool isBusy() const { return diffing_.isBusy(); }

signals:
    /// One of `node` and `event` may be 0.
    void placeChosen(std::size_t run, fusescope::ir::NodeId node, fusescope::run::EventId event);
    void closeRequested();

private:
    struct Place {
        std::size_t run = 0;
        ir::NodeId node = 0;
        run::EventId event = 0;
    };

    QWidget* arrangeSides();
    QWidget* arrangeTimes();
    void compute();
    void showDiff();
    void showStructure();
    void describeGroups(Article& article, const QString& title,
                        const std::vector<analysis::LoneGroup>& groups, bool inB);
    void showTimes();
    /// In B where that is open and has it, or else in A.
    std::optional<Place> placeOf(const analysis::Spent& a, const analysis::Spent& b) const;
    Html linkTo(ir::NodeId inA, ir::NodeId inB, const Html& text);
    const std::vector<analysis::TimeChange>& timesShown() const;

    std::vector<DocumentPtr> runs_;
    std::size_t open_ = 0;
    analysis::SessionDiff diff_;
    LatestJob diffing_;
    std::vector<Place> links_;
    QComboBox* a_;
    QComboBox* b_;
    QLabel* headline_;
    QLabel* remarks_;
    ArticleView* structure_;
    QTabBar* subjects_;
    QLineEdit* filter_;
    QTreeWidget* times_;
    QLabel* caption_;
};

} // namespace fusescope::ui
