#pragma once

#include "ui/panels/pass_choice.h"
#include "ui/widgets/panel.h"

class QComboBox;
class QLabel;
class QTreeWidget;

namespace fusescope::ui {

class CodeView;

/// The selected node's Python line and stack. A click on a line selects its nodes in turn.
class PythonPanel : public Panel {
    Q_OBJECT

public:
    PythonPanel(Selection& selection, const PassChoice& passes);

    void showFrame(ir::LocationId location);

private:
    void rebuild() override;
    void follow() override;
    void showFile(int file);
    void markSelection();
    void selectNodeOn(int row);

    const PassChoice& passes_;
    QComboBox* files_;
    QLabel* origin_;
    CodeView* text_;
    QTreeWidget* frames_;
    int file_ = -1;
    ir::NodeId node_ = 0;
    bool choosing_ = false; ///< The selection is changing because of a click here.
};

} // namespace fusescope::ui
