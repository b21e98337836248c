#pragma once

#include "core/ir/diff.h"
#include "ui/panels/pass_choice.h"
#include "ui/widgets/panel.h"

class QComboBox;

namespace fusescope::ui {

class CodeView;

/// The compared passes as IR text: either one, or their difference.
class IrPanel : public Panel {
    Q_OBJECT

public:
    /// The actions select the previous and the next change.
    IrPanel(Selection& selection, PassChoice& passes, QAction* previousChange, QAction* nextChange);

private:
    void rebuild() override;
    void follow() override;
    std::vector<ir::DiffLine> printed() const;

    PassChoice& passes_;
    QComboBox* mode_;
    CodeView* text_;
    QAction* fullTypes_;
    std::vector<ir::NodeId> nodes_; ///< By row.
};

} // namespace fusescope::ui
