#pragma once

#include "reports/bundle.h"
#include "reports/formats.h"
#include "ui/model/document.h"
#include "ui/model/latest_job.h"

#include <QDialog>

class QCheckBox;
class QComboBox;
class QLabel;
class QPlainTextEdit;
class QPushButton;
class QTreeWidget;

namespace fusescope::ui {

/// "Export for a bug report": makes the export in memory, and shows it before anything is written.
class ShareDialog : public QDialog {
    Q_OBJECT

public:
    /// `snapshot` gives the document's session with its notes. `group` is the reproducer's, or 0 for none.
    ShareDialog(DocumentPtr document, std::function<sessions::Session()> snapshot, ir::GroupId group,
                const char* format, QWidget* parent);

    bool isBusy() const { return job_.isBusy(); }

    /// Once accepted: a name for the file, and what writes exactly what was listed, on any thread.
    QString fileName() const;
    std::function<void(const std::filesystem::path&)> writer(std::set<std::string> notesKnown) const;

private:
    struct Export;

    static Export make(sessions::Session session, const reports::Format& format,
                       const reports::ExportOptions& options, std::size_t position);
    void arrange();
    void refresh();
    void list();
    void preview();

    DocumentPtr document_;
    std::function<sessions::Session()> snapshot_;
    ir::GroupId group_;
    QComboBox* form_;
    QCheckBox* redact_;
    QCheckBox* keepNotes_;
    QCheckBox* wholeSources_;
    QCheckBox* model_;
    QCheckBox* inputs_;
    QTreeWidget* contents_;
    QPlainTextEdit* preview_;
    QLabel* total_;
    QPushButton* copy_;
    QPushButton* export_;
    std::shared_ptr<const Export> made_; ///< Null while it is being made.
    LatestJob job_;
};

} // namespace fusescope::ui
