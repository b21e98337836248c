#pragma once

#include "ui/panels/pass_choice.h"
#include "ui/widgets/panel.h"

class QCheckBox;
class QLabel;
class QTreeWidget;

namespace fusescope::ui {

/// The tree of plans, and the selected plan's passes with what each did.
class PassesPanel : public Panel {
    Q_OBJECT

public:
    PassesPanel(Selection& selection, PassChoice& passes);

private:
    void rebuild() override;
    void follow() override;
    void addBreaksOf(ir::PlanId plan);
    void choosePlanRow(Id id);
    void listPasses();
    void describeChoice();

    PassChoice& passes_;
    std::vector<ir::PassId> listed_;
    QTreeWidget* plans_;
    QTreeWidget* list_;
    QLabel* purpose_;
    QCheckBox* unchanged_;
};

} // namespace fusescope::ui
