#pragma once

#include "ui/widgets/panel.h"

class QTreeWidget;

namespace fusescope::ui {

/// Every call, with where its time went.
class CallsTable : public Panel {
    Q_OBJECT

public:
    explicit CallsTable(Selection& selection);

private:
    void rebuild() override;
    void follow() override;
    void arrangeColumns();

    QTreeWidget* table_;
};

} // namespace fusescope::ui
