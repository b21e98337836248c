#pragma once

#include "ui/widgets/panel.h"

class QTreeWidget;

namespace fusescope::ui {

/// The calls as a chart, beside a table of where each one's time went.
class CallsTable : public Panel {
    Q_OBJECT

public:
    explicit CallsTable(Selection& selection);

private:
    void rebuild() override;
    void follow() override;
    void arrangeColumns();

    QTreeWidget* table_;
    std::vector<run::CallId> listed_;
};

} // namespace fusescope::ui
