#pragma once

#include "reports/query/query.h"
#include "ui/model/latest_job.h"
#include "ui/widgets/panel.h"

class QLabel;
class QLineEdit;
class QPushButton;
class QTreeWidget;

namespace fusescope::ui {

/// SQL over the open session. A row that names an event, a node or a call selects it.
class QueryPanel : public Panel {
    Q_OBJECT

public:
    explicit QueryPanel(Selection& selection);
    ~QueryPanel() override { *stop_ = true; }
    bool isBusy() const { return asking_.isBusy(); }

private:
    struct Database;
    struct Answer {
        std::vector<reports::QueryColumn> columns;
        std::vector<std::vector<reports::Cell>> rows;
        bool hasMore = false;
        std::string error;
    };

    void rebuild() override;
    QWidget* makeBar();
    void ask();
    void stop();
    void show(Answer answer);
    void tell(const QString& text, bool isError = false);
    void selectRow(int row);
    void copyRows();

    QLineEdit* sql_;
    QPushButton* run_;
    QTreeWidget* table_;
    QLabel* status_;
    std::shared_ptr<Database> database_;
    std::shared_ptr<std::atomic<bool>> stop_ = std::make_shared<std::atomic<bool>>();
    LatestJob asking_;
    Answer answer_;
};

} // namespace fusescope::ui
