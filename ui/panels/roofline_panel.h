class QLabel;
class QTreeWidget;

#pragma once

#include "ui/widgets/panel.h"

namespace fusescope::ui {

/// What each group, product and convolution must move and compute and, where it was timed, what bounds it.
class RooflinePanel : public Panel {
    Q_OBJECT

public:
    explicit RooflinePanel(Selection& selection);

private:
    void rebuild() override;
    void follow() override;

    QWidget* plot_;
    QLabel* summary_;
    QTreeWidget* table_;
};

} // namespace fusescope::ui
