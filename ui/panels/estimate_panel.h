#pragma once

#include "ui/widgets/panel.h"

class QLabel;
class QTreeWidget;

namespace fusescope::ui {

/// A preview's step on its GPU: the estimated timeline and its parts, beside the kernels that take longest.
class EstimatePanel : public Panel {
    Q_OBJECT

public:
    explicit EstimatePanel(Selection& selection);

private:
    void rebuild() override;

    QLabel* summary_;
    QLabel* legend_;
    QTreeWidget* table_;
};

} // namespace fusescope::ui
