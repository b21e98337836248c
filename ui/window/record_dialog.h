#pragma once

#include "ui/window/loader.h"

#include <QDialog>

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;

namespace fusescope::ui {

/// Asks for a command to record. It starts with the last one that was accepted.
class RecordDialog : public QDialog {
    Q_OBJECT

public:
    explicit RecordDialog(QWidget* parent);

    /// To record that run's program again, with one more setting. A session does not keep its command, which
    /// may hold secrets, and could be a stranger's.
    void prepareTry(const run::Run& run, const run::Setting& setting);
    RecordedCommand command() const;

private:
    QLineEdit* text_;
    QLineEdit* folder_;
    QComboBox* device_;
    QComboBox* gpu_;
    QCheckBox* noValues_;
    QCheckBox* verify_;
    QCheckBox* keepCaches_;
    QLabel* hint_ = nullptr;
    run::Overrides overrides_;
    run::Setting tried_;
};

} // namespace fusescope::ui
