#pragma once

#include "core/analysis/sums/statistics.h"
#include "ui/model/latest_job.h"
#include "ui/widgets/frozen_table.h"
#include "ui/widgets/panel.h"

class QComboBox;
class QLineEdit;
class QStackedWidget;
class QTabBar;

namespace fusescope::ui {
class ArticleView;
}

namespace fusescope::ui::tracks {

class GpuTimeBar;
class StatisticsModel;

/// Beside the tracks: tables of kernels, ops, nodes and API calls, and the selected event's details.
class StatisticsPanel : public Panel {
    Q_OBJECT

public:
    explicit StatisticsPanel(Selection& selection);

    bool isBusy() const { return counting_.isBusy(); }
    QAction* exportAction() const { return export_; }
    /// Turns from the tables to the selected event.
    void showDetails();

protected:
    void fitColumns();
    void resizeEvent(QResizeEvent* event) override;
    void rebuild() override;
    void follow() override;

private:
    enum class Extent { Steady, Whole, Call, Range };

    QWidget* makeTablePage();
    void offerExtents();
    analysis::Scope scope() const;
    std::optional<analysis::Subject> subject() const;
    void count();
    void highlightRow();
    void selectRow(const QModelIndex& row);
    void describeSelection();
    void exportCsv();

    QTabBar* tabs_;
    QComboBox* extents_;
    QLineEdit* filter_;
    QAction* export_;
    QStackedWidget* pages_;
    FrozenTable* table_;
    StatisticsModel* model_;
    GpuTimeBar* gpuTime_;
    ArticleView* details_;
    std::weak_ptr<const Document> opened_; ///< A change of theme keeps the tab and the extent.
    LatestJob counting_;
    std::optional<std::pair<analysis::Subject, analysis::Scope>> counted_;
    Extent preferred_ = Extent::Steady; ///< Shown whenever it is on offer, unless a range is being measured.
    std::optional<TimeRange> range_;
    bool rangeChosen_ = false;
    bool highlighting_ = false;
};

} // namespace fusescope::ui::tracks
