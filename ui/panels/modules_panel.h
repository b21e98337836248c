#pragma once

#include "ui/panels/pass_choice.h"
#include "ui/widgets/panel.h"

class QTreeWidget;
class QTreeWidgetItem;

namespace fusescope::ui {

/// The model's modules, each with the parameters and the time of all that it holds.
class ModulesPanel : public Panel {
    Q_OBJECT

public:
    ModulesPanel(Selection& selection, const PassChoice& passes);

    /// For a module that was chosen elsewhere, and is no node.
    void showModule(ir::ModuleId module);

signals:
    void moduleChosen(fusescope::ir::ModuleId module);

private:
    void rebuild() override;
    void follow() override;
    void selectFirstNode(ir::ModuleId module);

    const PassChoice& passes_;
    QTreeWidget* tree_;
    std::vector<QTreeWidgetItem*> items_; ///< By ModuleId.
};

} // namespace fusescope::ui
