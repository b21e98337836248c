#pragma once

#include "ui/widgets/panel.h"

class QLabel;
class QTreeWidget;

namespace fusescope::ui {

/// What compiling took, as a stacked bar for each plan, with what the caches answered.
class StartUpPanel : public Panel {
    Q_OBJECT

public:
    explicit StartUpPanel(Selection& selection);

private:
    void rebuild() override;

    QLabel* legend_;
    QTreeWidget* list_;
};

} // namespace fusescope::ui
