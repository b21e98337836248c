#pragma once

#include "core/analysis/job_map.h"
#include "ui/widgets/panel.h"

class QComboBox;
class QTableWidget;
class QTabWidget;
class QTreeWidget;

namespace fusescope::ui {

class RanksStrip;

/// All of a job's ranks: a map of them by steps, beside the chosen ranks on one timeline and the collectives.
/// For a job that hung, where each rank was.
class JobPanel : public Panel {
    Q_OBJECT

public:
    explicit JobPanel(Selection& selection);

private:
    void rebuild() override;
    void fillMap();
    void fillLists();
    void showChosen();

    std::shared_ptr<const analysis::Job> job_;
    std::optional<analysis::JobMap> map_;
    QWidget* mapSide_;
    QComboBox* measure_;
    QTableWidget* cells_;
    QTabWidget* views_;
    RanksStrip* strip_;
    QTreeWidget* collectives_;
    QTreeWidget* places_;
};

} // namespace fusescope::ui
