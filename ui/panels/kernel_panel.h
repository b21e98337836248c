#pragma once

#include "core/ir/kernel_forms.h"
#include "ui/widgets/panel.h"

class QComboBox;
class QLabel;

namespace fusescope::ui {

class CodeView;

/// One fusion group's kernel in one of its forms, over the Python that it came from. It keeps its group
/// until another is selected.
class KernelPanel : public Panel {
    Q_OBJECT

public:
    explicit KernelPanel(Selection& selection);

signals:
    void saveRequested(const QString& text, const QString& fileName);

private:
    void rebuild() override;
    void follow() override;
    void showGroup(ir::GroupId group);
    void showPython();
    void markMember();
    void showForm();
    ir::KernelForm form() const;
    const ir::KernelBuild* build() const;
    QString source() const;
    QString fileName() const;

    QComboBox* groups_;
    QComboBox* form_;
    QComboBox* candidates_; ///< In step with `builds_`.
    QLabel* launch_;
    CodeView* text_;
    QLabel* origin_;
    CodeView* python_;
    std::vector<std::vector<ir::NodeId>> members_; ///< By row of `python_`.
    QAction* copy_;
    QAction* save_;
    ir::GroupId group_ = 0;
    std::vector<const ir::KernelBuild*> builds_;
    int kernelRow_ = 0;
};

} // namespace fusescope::ui
