#pragma once

#include "core/analysis/memory/memory_chart.h"
#include "ui/widgets/panel.h"

class QComboBox;
class QLabel;
class QPushButton;
class QTreeWidget;
class QTreeWidgetItem;

namespace fusescope::ui {

class MemoryPlot;

/// The bytes in use over a step, and what is alive at a chosen moment of it.
class MemoryPanel : public Panel {
    Q_OBJECT

public:
    explicit MemoryPanel(Selection& selection);

private:
    void rebuild() override;
    void follow() override;
    void showDevice();
    void showPeriod();
    /// In whichever period has it.
    void goTo(std::int64_t time);
    void showMoment(std::int64_t time);
    void listBlocks(QTreeWidgetItem* row);
    void markSelectedNode();
    void chooseRow(const QTreeWidgetItem* row);

    QComboBox* devices_;
    QComboBox* steps_;
    QComboBox* stacking_;
    QPushButton* toPeak_;
    QPushButton* toFailure_;
    QLabel* summary_;
    QLabel* legend_;
    MemoryPlot* plot_;
    QTreeWidget* list_;

    std::optional<analysis::MemoryUse> use_;
    std::optional<std::int64_t> failedAt_;
    std::vector<analysis::MemoryPeriod> periods_;
    std::vector<analysis::Holder> holders_;
    int device_ = 0;
    std::int64_t moment_ = 0;
    std::optional<std::int64_t> followed_; ///< The time of the selection that was last followed.
};

} // namespace fusescope::ui
