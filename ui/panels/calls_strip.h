#pragma once

#include "ui/widgets/panel.h"

class QLabel;
class QListWidget;

namespace fusescope::ui {

/// The calls from left to right, with runs of like calls as one chip.
class CallsStrip : public Panel {
    Q_OBJECT

public:
    explicit CallsStrip(Selection& selection);

private:
    void rebuild() override;
    void follow() override;
    void resizeEvent(QResizeEvent* event) override;
    void fitChips();
    void addChip(const analysis::CallStates::Span& span);

    QListWidget* chips_;
    QLabel* settled_;
};

} // namespace fusescope::ui
