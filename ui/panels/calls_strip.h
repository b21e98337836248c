#pragma once

#include "ui/widgets/panel.h"

class QLabel;
class QListWidget;
class QListWidgetItem;

namespace fusescope::ui {

/// The steps from left to right, or the calls where there are no steps, with like ones as one chip.
class CallsStrip : public Panel {
    Q_OBJECT

public:
    explicit CallsStrip(Selection& selection);

signals:
    void stepChosen(std::int64_t start, std::int64_t end);

private:
    void rebuild() override;
    void follow() override;
    void resizeEvent(QResizeEvent* event) override;
    void fitChips();
    void addSteps();
    QListWidgetItem* addChip(const analysis::CallStates::Span& span, const QString& numbers,
                             const QString& about);

    QListWidget* chips_;
    QLabel* settled_;
};

} // namespace fusescope::ui
