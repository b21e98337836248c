class QLabel;
class QTreeWidget;

#pragma once

#include "core/analysis/step_bars.h"
#include "ui/widgets/panel.h"

#include <optional>
#include <vector>

namespace fusescope::ui {

/// Where the time goes, as a stacked bar for each device, rank and step.
class StepsPanel : public Panel {
    Q_OBJECT

public:
    explicit StepsPanel(Selection& selection);

    /// In the list's viewport. Null if the bar has none of that part.
    QRect rectOf(int bar, analysis::Part part) const;

signals:
    /// The bar is of the run that is open by then.
    void partChosen(const fusescope::analysis::StepBars::Bar& bar, fusescope::analysis::Part part);

private:
    void rebuild() override;
    bool eventFilter(QObject* watched, QEvent* event) override;
    void choose(int bar, analysis::Part part);

    std::optional<analysis::StepBars> steps_;
    QTreeWidget* list_;
    QLabel* legend_;
};

} // namespace fusescope::ui
